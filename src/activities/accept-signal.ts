// A signal sent by hand holds what the API's request would, and goes through the same checks.
import { Context } from '@temporalio/activity';
import { z } from 'zod';
import type { SignalName } from '../domain/errands.ts';
import { Refusal } from '../domain/errors.ts';
import { checkDepth } from '../domain/json.ts';
import { CancelRequest, DecisionAnswer, MessageRequest, Name, parseRequest, SteerRequest } from '../domain/requests.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import { type Db, throughOutages } from '../store/database.ts';
import { readInputs } from '../store/events.ts';
import { acceptAnswer, acceptCancel, acceptMessage, acceptSteer } from '../store/inbox.ts';
import type { Written } from '../store/journal.ts';
import { submissionOf } from '../store/submissions.ts';
import { lockTask } from '../store/tasks.ts';
import { prepareImage } from '../workspace/images.ts';
import type { Services } from './services.ts';

/** A signal with an `id` is accepted once, however often it is sent. A decision's `id` is that of the decision. */
const Envelope = z.looseObject({ id: Name.optional() });

type Accept = (db: Db, task: TaskRecord) => Promise<Written>;

/** Tells why, if the signal was dropped: that is what the operator who sent it sees in the workflow's history. */
export async function acceptSignal(
  services: Services,
  taskId: string,
  signal: SignalName,
  payload: unknown,
  fallbackId: string,
): Promise<{ dropped?: string }> {
  try {
    checkDepth(payload);
    const { id = fallbackId, ...content } = parseRequest(Envelope, payload ?? {});
    const accept = await prepare(signal, id, content);
    const written = await throughOutages(Context.current().cancellationSignal, () =>
      services.database.transaction(async (db) => {
        const task = await lockTask(db, { id: taskId });
        const isRepeat = signal !== 'decision' && (await readInputs(db, task.key, [id])).length > 0;
        if (isRepeat) throw new Refusal(409, 'duplicate_input', `An input with the id "${id}" was accepted before.`);
        return accept(db, task);
      }),
    );
    services.onWritten(written);
    return {};
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    services.log.warn({ task: taskId, signal, reason: error.message }, 'dropped a signal');
    return { dropped: error.message };
  }
}

async function prepare(signal: SignalName, id: string, content: object): Promise<Accept> {
  switch (signal) {
    case 'message': {
      const { input, queue } = parseRequest(MessageRequest, content);
      const message = await submissionOf(id, input, prepareImage);
      return (db, task) => acceptMessage(db, task, message, queue);
    }
    case 'steer': {
      const steer = await submissionOf(id, parseRequest(SteerRequest, content).input, prepareImage);
      return (db, task) => acceptSteer(db, task, steer);
    }
    case 'decision': {
      const answer = parseRequest(DecisionAnswer, content);
      return (db, task) => acceptAnswer(db, task, id, answer);
    }
    case 'cancel': {
      const { turn } = parseRequest(CancelRequest, content);
      return (db, task) => acceptCancel(db, task, id, turn);
    }
  }
}
