import { z } from 'zod';
import { saidIn } from '../../domain/content.ts';
import { newId } from '../../domain/ids.ts';
import { CancelRequest, DecisionAnswer, MessageRequest, RetryRequest, SteerRequest } from '../../domain/requests.ts';
import { activeTurn } from '../../domain/task-state.ts';
import { page, QueuedMessage, Task } from '../../domain/views.ts';
import { readInputs } from '../../store/events.ts';
import {
  acceptAnswer,
  acceptCancel,
  acceptMessage,
  acceptRetry,
  acceptSteer,
  resumeQueue,
  withdrawMessage,
} from '../../store/inbox.ts';
import { getTask } from '../../store/tasks.ts';
import { change } from '../commit.ts';
import { checkPriced, submission } from '../new-task.ts';
import { pageOf } from '../paging.ts';
import { route } from '../route.ts';

const accepted = { method: 'post', status: 202, answer: Task } as const;

export const inputRoutes = [
  route({
    ...accepted,
    path: '/v1/tasks/:id/messages',
    summary: 'Start the next turn, or queue it',
    body: MessageRequest,
    async handle(call) {
      const message = await submission(call.body.input);
      return change(call, (db, task) => acceptMessage(db, task, message, call.body.queue));
    },
  }),
  route({
    ...accepted,
    path: '/v1/tasks/:id/steer',
    summary: 'Join the running turn, or start one',
    body: SteerRequest,
    async handle(call) {
      const steer = await submission(call.body.input);
      return change(call, (db, task) => acceptSteer(db, task, steer));
    },
  }),
  route({
    ...accepted,
    status: 200,
    path: '/v1/tasks/:id/decisions/:decision',
    summary: 'Answer an approval, a question or a call to one of your tools',
    body: DecisionAnswer,
    handle: (call) => change(call, (db, task) => acceptAnswer(db, task, call.param('decision'), call.body)),
  }),
  route({
    ...accepted,
    path: '/v1/tasks/:id/cancel',
    summary: 'Stop the turn and its commands',
    body: CancelRequest,
    handle: (call) => change(call, (db, task) => acceptCancel(db, task, newId('cancel'), call.body.turn)),
  }),
  route({
    ...accepted,
    path: '/v1/tasks/:id/retry',
    summary: 'Go on with a failed turn from its last committed step',
    body: RetryRequest,
    handle: (call) =>
      change(call, (db, task) => {
        checkPriced(call.services.config, task.settings.model, call.body.limits);
        return acceptRetry(db, task, call.body.limits);
      }),
  }),
  route({
    method: 'get',
    path: '/v1/tasks/:id/queue',
    summary: 'List the messages that are waiting to become turns',
    answer: page(QueuedMessage),
    async handle({ services: { database }, task }) {
      const { key, state } = await getTask(database.pool, task);
      const events = await readInputs(
        database.pool,
        key,
        state.queue.map(({ id }) => id),
      );
      const paused = !activeTurn(state);
      const queued = events.filter((event) => event.type === 'message.queued');
      return pageOf(
        queued.map(({ id, input, at }): QueuedMessage => ({ id, ...saidIn(input), queued_at: at, paused })),
      );
    },
  }),
  route({
    ...accepted,
    path: '/v1/tasks/:id/queue/resume',
    summary: 'Go on with a queue that a failure or a cancel has paused',
    body: z.strictObject({}),
    handle: (call) => change(call, resumeQueue),
  }),
  route({
    method: 'delete',
    path: '/v1/tasks/:id/queue/:message',
    summary: 'Withdraw a queued message',
    status: 204,
    async handle(call) {
      await change(call, (db, task) => withdrawMessage(db, task, call.param('message')));
    },
  }),
];
