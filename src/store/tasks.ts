import { Refusal, taskNotFound } from '../domain/errors.ts';
import type { Phase } from '../domain/phases.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { TaskSettings } from '../domain/task-settings.ts';
import { initialState } from '../domain/task-state.ts';
import type { Db } from './database.ts';

export const TASK_COLUMNS = 'key, id, owner, settings, state, version, seq, started_at, last_activity_at, alive_at';

/** A task as a caller names it. With an `owner`, only that owner's tasks exist. */
export interface TaskAddress {
  id: string;
  owner?: string;
}

export async function insertTask(db: Db, { id, owner }: TaskAddress, settings: TaskSettings): Promise<TaskRecord> {
  const { rows } = await db.query<TaskRecord>({
    name: 'insert_task',
    text: `insert into tasks (id, owner, parent_key, workspace, labels, settings, state, started_at, last_activity_at, seq)
           values ($1, $2, (select key from tasks where id = $3), $4, $5, $6, $7, $8, $8, $9)
           on conflict (id) do nothing returning ${TASK_COLUMNS}`,
    values: [
      id,
      owner,
      settings.parent?.id,
      settings.workspace?.name,
      labelsFor(settings.metadata),
      settings,
      initialState(),
      Date.now(),
      settings.first_seq ?? 0,
    ],
  });
  if (!rows[0]) throw new Refusal(409, 'task_exists', `The id "${id}" is taken. Choose another, or leave it out.`);
  return rows[0];
}

export async function findTask(db: Db, id: string): Promise<TaskRecord | undefined> {
  const text = `select ${TASK_COLUMNS} from tasks where id = $1`;
  return (await db.query<TaskRecord>({ name: 'find_task', text, values: [id] })).rows[0];
}

export async function getTask(db: Db, address: TaskAddress): Promise<TaskRecord> {
  return visibleAt(address, await findTask(db, address.id));
}

/** Holds the task until the transaction ends, so that what is decided from it stays true. */
export async function lockTask(db: Db, address: TaskAddress): Promise<TaskRecord> {
  const text = `select ${TASK_COLUMNS} from tasks where id = $1 for no key update`;
  return visibleAt(address, (await db.query<TaskRecord>({ name: 'lock_task', text, values: [address.id] })).rows[0]);
}

function visibleAt({ id, owner }: TaskAddress, task: TaskRecord | undefined): TaskRecord {
  if (!task || (owner !== undefined && task.owner !== owner)) throw taskNotFound(id);
  return task;
}

export interface TaskFilter {
  owner?: string;
  phases?: Phase[];
  active?: boolean;
  /** Without it, subagents are left out. */
  parent?: string;
  metadata: Record<string, string>;
  beforeKey?: number;
  limit: number;
}

/** Newest first. Not prepared: each call is planned for the filters that it really has. */
export async function listTasks(db: Db, filter: TaskFilter): Promise<TaskRecord[]> {
  const labels = Object.keys(filter.metadata).length > 0 ? labelsFor(filter.metadata) : null;
  const { rows } = await db.query<TaskRecord>(
    `select ${TASK_COLUMNS} from tasks
     where ($1::text is null or owner = $1) and ($2::text[] is null or phase = any($2))
       and ($3::boolean is null or active = $3) and ($4::jsonb is null or labels @> $4)
       and case when $5::text is null then parent_key is null else parent_key = (select key from tasks where id = $5) end
       and ($6::bigint is null or key < $6)
     order by key desc limit $7`,
    [filter.owner, filter.phases, filter.active, labels, filter.parent, filter.beforeKey, filter.limit],
  );
  return rows;
}

/** Escaped, because jsonb refuses NUL and lone surrogates. */
function labelsFor(metadata: Record<string, unknown>): string {
  const label = (value: unknown) => JSON.stringify(typeof value === 'string' ? value : JSON.stringify(value));
  return JSON.stringify(Object.fromEntries(Object.entries(metadata).map(([key, value]) => [label(key), label(value)])));
}

/** Marks the tasks whose epoch still holds as alive, and tells the version of each. */
export async function pulseTasks(
  db: Db,
  runs: { key: number; epoch: number }[],
  now: number,
): Promise<Map<number, number>> {
  const { rows } = await db.query<{ key: number; version: number }>({
    name: 'pulse_tasks',
    text: `update tasks set alive_at = greatest(alive_at, $3), last_activity_at = greatest(last_activity_at, $3)
           where key in (
             select key from tasks join unnest($1::bigint[], $2::bigint[]) as run (key, epoch) using (key, epoch)
             order by key for no key update of tasks
           ) returning key, version`,
    values: [runs.map(({ key }) => key), runs.map(({ epoch }) => epoch), now],
  });
  return new Map(rows.map(({ key, version }) => [key, version]));
}

/** Active tasks that are among `ids`, or should be moving and have been silent since before `silentSince`. */
export async function suspectTasks(db: Db, ids: string[], silentSince: number): Promise<TaskRecord[]> {
  const { rows } = await db.query<TaskRecord>(
    `select ${TASK_COLUMNS} from tasks
     where active and (id = any($1) or (phase not like 'WAITING%' and last_activity_at < $2))
       -- A signal on its way is about to open the workflow.
       and not exists (select from errands where task_id = tasks.id and id like 'signal%')`,
    [ids, silentSince],
  );
  return rows;
}

export async function settledTaskIds(db: Db, before: number, limit: number): Promise<string[]> {
  const { rows } = await db.query<{ id: string }>(
    'select id from tasks where not active and parent_key is null and last_activity_at < $1 order by key limit $2',
    [before, limit],
  );
  return rows.map(({ id }) => id);
}
