// Rewind and delete. Both cut off whatever is running by ending its epoch, and leave the rest to errands.
import type { Errand } from '../domain/errands.ts';
import { Refusal } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';
import { sessionOf, type TaskRecord } from '../domain/task-record.ts';
import { activeTurn, apply, initialState } from '../domain/task-state.ts';
import type { Db } from './database.ts';
import { dropDeltas } from './deltas.ts';
import { insertErrands, type StoredErrand } from './errands.ts';
import { dropEventsFrom, readEvents, readStarts } from './events.ts';
import { forgetIdempotencyKeys } from './idempotency.ts';
import { unchanged } from './inbox.ts';
import { append, type Written } from './journal.ts';
import { CHANNEL } from './listener.ts';
import { TASK_COLUMNS } from './tasks.ts';

/** Drops a turn and all later ones, queued messages and subagents included. What they spent stays spent. */
export async function rewind(db: Db, task: TaskRecord, turnId: string | undefined): Promise<Written> {
  const starts = await readStarts(db, task.key, 'turn.started', { from: 0, to: task.seq });
  const index = turnId === undefined ? 0 : starts.findIndex(({ turn }) => turn === turnId);
  if (index < 0) throw new Refusal(404, 'turn_not_found', `The task has no turn "${turnId}". Its /turns lists them.`);
  const first = starts[index];
  if (!first) return unchanged(task);
  const turns = starts.slice(index).map(({ turn }) => turn);

  const earlier = initialState();
  for (const event of await readEvents(db, task.key, { from: 0, to: first.seq - 1 })) apply(earlier, event);
  const { turn, remembered, context_from } = earlier;
  await dropEventsFrom(db, task.key, first.seq);
  await dropDeltas(db, [task.key]);

  const written = await append(
    db,
    { ...task, state: { ...task.state, turn, remembered, context_from } },
    { events: [{ type: 'turns.dropped', turns }], errands: stopErrands(task) },
  );
  // A subagent's id is its call's step key, which starts with the turn's id.
  const subagents = `parent_key = $1 and split_part(id, '-', 1) = any($2)`;
  return { ...written, errands: [...written.errands, ...(await deleteTrees(db, subagents, [task.key, turns]))] };
}

export const deleteTask = (db: Db, task: TaskRecord): Promise<StoredErrand[]> =>
  deleteTrees(db, 'key = $1', [task.key]);

async function deleteTrees(db: Db, roots: string, values: unknown[]): Promise<StoredErrand[]> {
  const { rows: deleted } = await db.query<TaskRecord>(
    `with recursive tree as (
       select key from tasks where ${roots} union all select tasks.key from tasks join tree on parent_key = tree.key
     ) delete from tasks where key in (select key from tree)
     returning ${TASK_COLUMNS}, pg_notify('${CHANNEL.input}', key::text)`,
    values,
  );
  await dropDeltas(
    db,
    deleted.map(({ key }) => key),
  );
  await forgetIdempotencyKeys(
    db,
    deleted.map(({ id }) => id),
  );
  const errands: StoredErrand[] = [];
  for (const task of deleted) errands.push(...(await insertErrands(db, task.id, deletionErrands(task))));
  return errands;
}

function deletionErrands(task: TaskRecord): Errand[] {
  const { parent } = task.settings;
  const errands = [...stopErrands(task), ...fileErrands(task)];
  if (parent) errands.push({ kind: 'signal', task: parent.id, signal: 'decision', id: parent.step });
  return errands;
}

export const fileErrands = ({ settings: { uid, workspace } }: TaskRecord): Errand[] =>
  workspace ? [{ kind: 'remove_files', task_uid: uid, workspace, own: workspace.own }] : [];

function stopErrands(task: TaskRecord): Errand[] {
  const turn = activeTurn(task.state);
  if (!turn) return [];
  const session = sessionOf(task, turn);
  const wake: Errand = { kind: 'signal', task: task.id, signal: 'cancel', id: newId('cancel') };
  return session ? [wake, { kind: 'close_session', session }] : [wake];
}
