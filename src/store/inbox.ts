// Accepts what people send, whether over HTTP or as a signal sent by hand. Each function runs in a
// transaction that holds the task, and either commits the input with the signal that announces it or refuses.
import { isDeepStrictEqual } from 'node:util';
import { checkAnswer, DECISION_PREFIX } from '../domain/answers.ts';
import { type SignalName, signalErrand } from '../domain/errands.ts';
import { Refusal } from '../domain/errors.ts';
import type { NewEvent } from '../domain/events.ts';
import { newId } from '../domain/ids.ts';
import { MAX_QUEUED_INPUTS } from '../domain/limits.ts';
import type { DecisionAnswer, Limits } from '../domain/requests.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import { activeTurn, phaseOf } from '../domain/task-state.ts';
import type { Db } from './database.ts';
import { readInputs } from './events.ts';
import type { StoredImage } from './images.ts';
import { append, type Written } from './journal.ts';
import type { Submission } from './submissions.ts';
import { lockTask } from './tasks.ts';

export function acceptMessage(db: Db, task: TaskRecord, message: Submission, queue = false): Promise<Written> {
  const { id, input } = message;
  if (!activeTurn(task.state)) {
    return accept(db, task, 'message', { type: 'turn.started', turn: newId('turn'), id, input }, message.images);
  }
  if (!queue) {
    const remedy = 'Send the message with "queue": true to run it next, or POST it to /steer to join the running turn.';
    throw new Refusal(409, 'task_active', `The task is ${phaseOf(task.state)}. ${remedy}`);
  }
  checkRoom(task.state.queue, 'messages');
  // A cancel or a failure pauses what was queued before it, not the message that follows it.
  const outcome = task.state.turn?.ending?.outcome.phase ?? 'COMPLETED';
  const goesFirst = outcome !== 'COMPLETED' && !task.state.queue.some(({ ahead }) => ahead);
  return accept(
    db,
    task,
    'message',
    { type: 'message.queued', id, input, ahead: goesFirst || undefined },
    message.images,
  );
}

export function acceptSteer(db: Db, task: TaskRecord, steer: Submission): Promise<Written> {
  const { id, input } = steer;
  const turn = activeTurn(task.state);
  if (!turn) return acceptMessage(db, task, steer);
  checkRoom(turn.ending ? task.state.queue : turn.steers, 'steers');
  // A turn whose outcome is settled can take nothing more, so the steer starts the next one.
  const event: NewEvent = turn.ending
    ? { type: 'message.queued', id, input, ahead: true }
    : { type: 'steer.accepted', id, input };
  return accept(db, task, 'steer', event, steer.images);
}

export async function acceptAnswer(db: Db, task: TaskRecord, id: string, answer: DecisionAnswer): Promise<Written> {
  const decision = task.state.turn?.decisions.find((pending) => pending.id === id);
  if (!decision) return answerAgain(db, task, id, answer);
  if (decision.expires_at && Date.parse(decision.expires_at) <= Date.now()) throw tooLate(id, 'has expired');
  checkAnswer(decision, answer);
  const forwarded =
    decision.subagent && (await acceptAnswer(db, await lockTask(db, { id: decision.subagent }), id, answer));
  const written = await accept(db, task, 'decision', { type: 'decision.resolved', id, step: decision.step, answer });
  return forwarded ? { ...written, errands: [...forwarded.errands, ...written.errands] } : written;
}

async function answerAgain(db: Db, task: TaskRecord, id: string, answer: DecisionAnswer): Promise<Written> {
  const [earlier] = await readInputs(db, task.key, [id]);
  if (earlier?.type !== 'decision.resolved') {
    if (id.startsWith(DECISION_PREFIX)) throw tooLate(id, 'is not pending');
    throw new Refusal(
      404,
      'decision_not_found',
      `There is no decision "${id}". The task's "decisions" lists the pending ones.`,
    );
  }
  if (!earlier.answer) throw tooLate(id, 'has expired');
  const gist = ({ by, ...rest }: DecisionAnswer) => rest;
  if (!isDeepStrictEqual(gist(earlier.answer), gist(answer))) throw tooLate(id, 'already has a different answer');
  return unchanged(task);
}

const tooLate = (id: string, why: string): Refusal =>
  new Refusal(409, 'decision_closed', `Decision "${id}" ${why}. The task's "decisions" lists the pending ones.`);

/** `turnId` keeps a late cancel from stopping the turn after the one it was meant for. */
export async function acceptCancel(db: Db, task: TaskRecord, id: string, turnId?: string): Promise<Written> {
  const { turn } = task.state;
  if (turnId !== undefined && turnId !== turn?.id) {
    throw new Refusal(
      409,
      'turn_not_running',
      `Turn "${turnId}" is not the task's latest, so there is nothing to cancel.`,
    );
  }
  if (turn?.ending?.outcome.phase === 'CANCELLED') return unchanged(task);
  if (!turn || turn.ending)
    throw new Refusal(409, 'task_not_active', 'The turn is over, so there is nothing to cancel.');
  return accept(db, task, 'cancel', { type: 'turn.ending', id, outcome: { phase: 'CANCELLED' } });
}

export function acceptRetry(db: Db, task: TaskRecord, limits: Limits | undefined): Promise<Written> {
  const phase = phaseOf(task.state);
  if (phase !== 'FAILED') {
    throw new Refusal(
      409,
      'task_not_failed',
      `Only a FAILED turn can be retried, and the task is ${phase}. Send it a message instead.`,
    );
  }
  return accept(db, task, 'message', { type: 'turn.retried', limits });
}

export function withdrawMessage(db: Db, task: TaskRecord, id: string): Promise<Written> {
  if (!task.state.queue.some((queued) => queued.id === id)) {
    throw new Refusal(
      404,
      'message_not_found',
      `Message "${id}" is not in the queue. It may have become a turn already.`,
    );
  }
  return append(db, task, { events: [{ type: 'message.withdrawn', id }] });
}

export async function resumeQueue(db: Db, task: TaskRecord): Promise<Written> {
  const [first] = task.state.queue;
  if (!first || activeTurn(task.state)) return unchanged(task);
  return accept(db, task, 'message', await turnFromQueue(db, task, first.id));
}

export async function turnFromQueue(db: Db, task: TaskRecord, message: string): Promise<NewEvent> {
  const [queued] = await readInputs(db, task.key, [message]);
  if (queued?.type !== 'message.queued') throw new Error(`Queued message ${message} is not in the journal`);
  return { type: 'turn.started', turn: newId('turn'), message, input: queued.input };
}

function accept(
  db: Db,
  task: TaskRecord,
  signal: SignalName,
  event: NewEvent,
  images?: StoredImage[],
): Promise<Written> {
  const id = ('id' in event && event.id) || newId(signal);
  return append(db, task, { events: [event], images, errands: [signalErrand(task, signal, id)] });
}

export const unchanged = (task: TaskRecord): Written => ({ task, events: [], errands: [] });

function checkRoom(waiting: unknown[], what: string): void {
  if (waiting.length < MAX_QUEUED_INPUTS) return;
  throw new Refusal(
    429,
    'queue_full',
    `${MAX_QUEUED_INPUTS} ${what} are waiting already. Send more once the task has taken some.`,
  );
}
