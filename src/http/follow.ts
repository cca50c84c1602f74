// A task as a stream of events, for SSE and the protocols built on it.
import type { StreamEvent } from '../domain/events.ts';
import { foldAll, resumeTurnOf } from '../domain/fold.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import { throughOutages } from '../store/database.ts';
import { readChat } from '../store/events.ts';
import { BATCH_EVENTS } from '../store/feed.ts';
import { TASK_CHANNELS } from '../store/listener.ts';
import { findTask, getTask, type TaskAddress } from '../store/tasks.ts';
import { present } from './present.ts';
import type { Services } from './services.ts';

type SnapshotEvent = Extract<StreamEvent, { type: 'snapshot' }>;

/** The task, its turns and its cursor, all as of one moment. */
export async function takeSnapshot(
  services: Services,
  address: TaskAddress,
): Promise<{ record: TaskRecord; snapshot: SnapshotEvent }> {
  const { record, events } = await services.database.transaction(async (db) => {
    const record = await getTask(db, address);
    return { record, events: await readChat(db, record.key, { from: 0, to: record.seq }) };
  }, 'snapshot');
  const turns = foldAll(events);
  const task = present(services, record);
  return { record, snapshot: { type: 'snapshot', seq: record.seq, task, turns, resume_turn: resumeTurnOf(turns) } };
}

/**
 * Batches of what comes after `cursor`, until the task is deleted or `signal` fires. Nothing is read ahead.
 * `taskChanged` says that the reader's own copy of the task may be out of date.
 */
export async function* follow(
  services: Services,
  task: TaskRecord,
  cursor: number,
  signal: AbortSignal,
  taskChanged = false,
): AsyncGenerator<StreamEvent[]> {
  const { database, feed, listener } = services;
  for await (const _ of listener.changes(TASK_CHANNELS, task.key, signal)) {
    for (let more = true; more && !signal.aborted; ) {
      // Read before the events and sent only if none follow, so that it is never ahead of them or behind them.
      const fresh: TaskRecord | undefined = taskChanged
        ? await throughOutages(signal, () => findTask(database.pool, task.id))
        : undefined;
      const events = await feed.read(task.key, cursor, signal);
      if (!events) return yield [{ type: 'task.deleted' }];
      cursor = events.at(-1)?.seq ?? cursor;
      more = events.length === BATCH_EVENTS || events.some((event) => 'phase' in event);
      const batch: StreamEvent[] =
        fresh && !more ? [...events, { type: 'task', task: present(services, fresh) }] : events;
      taskChanged = more;
      if (batch.length > 0) yield batch;
    }
  }
}
