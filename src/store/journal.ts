// The one way that a task changes. A writer reads the task, decides, and appends on condition that the
// task's version is still the one it read. That is the fence: a worker that slept through a newer run
// holds an old version, and on reading again finds that its epoch is over.
import { presumedAliveAt } from '../domain/budget.ts';
import { countTime, restartClock } from '../domain/clock.ts';
import { type Errand, errandsAfter } from '../domain/errands.ts';
import type { JournalEvent, NewEvent } from '../domain/events.ts';
import { isActive } from '../domain/phases.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import { apply, isAtRest, phaseOf } from '../domain/task-state.ts';
import { type Webhook, webhookFor } from '../domain/webhooks.ts';
import type { Db } from './database.ts';
import { FIRST_TRY_SECONDS, type StoredErrand, storable } from './errands.ts';
import type { StoredImage } from './images.ts';
import { CHANNEL } from './listener.ts';

export interface Change {
  events: NewEvent[];
  errands?: Errand[];
  images?: StoredImage[];
}

export interface Written {
  task: TaskRecord;
  events: JournalEvent[];
  /** For the writer to run, once its transaction has committed. */
  errands: StoredErrand[];
  /** Whether it added webhooks, which a worker may send at once. */
  hasWebhooks?: boolean;
}

const APPEND = `
  with task as (
    update tasks set version = version + 1, seq = seq + cardinality($3::text[]), state = $6, phase = $7, active = $8,
      epoch = $9, last_activity_at = $10, alive_at = case when $11::text is null then alive_at else $10 end,
      workers = case when $11 is null then workers when epoch <> $9 then array[$11] else array_remove(workers, $11) || $11 end
    where key = $1 and version = $2 returning key, id, seq
  ), new_events as (
    insert into events (task_key, seq, type, input_id, body)
    select key, seq - cardinality($3) + n, type, input_id, body
    from task, unnest($3, $4::text[], $5::json[]) with ordinality as event (type, input_id, body, n)
  ), spent_deltas as (
    delete from deltas using task where task_key = key and (step = any($12) or not $8)
  ), new_errands as (
    insert into errands (id, task_id, body, due_at)
    select errand.id, task.id, body, now() + interval '${FIRST_TRY_SECONDS} seconds'
    from task, unnest($13::text[], $14::json[]) as errand (id, body)
  ), new_webhooks as (
    insert into webhooks (task_key, id, url, receiver, json)
    select key, webhook.* from task, json_to_recordset($19) as webhook (id text, url text, receiver text, json text)
  ), new_images as (
    insert into images (task_key, id, ref, bytes)
    select key, image.* from task, unnest($15::text[], $16::json[], $17::bytea[]) as image on conflict do nothing
  )
  select seq, pg_notify($18, key::text) from task`;

/**
 * Undefined if the task has changed since it was read. `worker` names the writer if it is one at work on
 * the turn: only those move the clock. Anyone else's write wakes the task's running steps.
 */
export async function tryAppend(
  db: Db,
  before: TaskRecord,
  change: Change,
  worker?: string,
): Promise<Written | undefined> {
  const now = Date.now();
  const { task, bodies, webhooks } = advance(before, change.events, now, worker !== undefined);
  const errands = [...(change.errands ?? []), ...errandsAfter(task, change.events)].map(storable);
  const { images = [] } = change;
  const phase = phaseOf(task.state);
  const { rows } = await db.query<{ seq: number }>({
    name: 'append',
    text: APPEND,
    values: [
      before.key,
      before.version,
      bodies.map(({ type }) => type),
      bodies.map(inputIdOf),
      bodies,
      task.state,
      phase,
      isActive(phase),
      task.state.epoch,
      now,
      worker,
      change.events.flatMap((event) => stepsSettledBy(event, before)),
      errands.map(({ id }) => id),
      errands.map(({ body }) => body),
      images.map(({ ref }) => ref.id),
      images.map(({ ref }) => ref),
      images.map(({ bytes }) => bytes),
      worker ? CHANNEL[isAtRest(task.state) ? 'rest' : 'progress'] : CHANNEL.input,
      JSON.stringify(webhooks),
    ],
  });
  if (!rows[0]) return undefined;
  const { seq } = rows[0];
  const events = bodies.map((body, index) => ({ ...body, seq: seq - bodies.length + 1 + index }));
  return { task: { ...task, seq }, events, errands, hasWebhooks: webhooks.length > 0 };
}

/** For a task that the transaction has locked or made. */
export async function append(db: Db, task: TaskRecord, change: Change, worker?: string): Promise<Written> {
  const written = await tryAppend(db, task, change, worker);
  if (!written) throw new Error(`Task ${task.id} changed while it was locked`);
  return written;
}

function advance(before: TaskRecord, events: NewEvent[], now: number, atWork: boolean) {
  const state = structuredClone(before.state);
  const afterDowntime = events.some(({ type }) => type === 'run.started');
  if (atWork) countTime(state, afterDowntime ? before.alive_at : presumedAliveAt(before), now);
  const at = new Date(now).toISOString();
  const alive_at = atWork ? now : before.alive_at;
  const task = { ...before, state, version: before.version + 1, last_activity_at: now, alive_at };
  const webhooks: Webhook[] = [];
  const bodies = events.map((event) => {
    const placed = { ...event, turn: event.turn ?? state.turn?.id ?? '' };
    apply(state, placed);
    const webhook = webhookFor(task, event);
    if (webhook) webhooks.push(webhook);
    return { ...placed, at, phase: phaseOf(state) };
  });
  if (atWork) restartClock(state, now);
  return { task, bodies, webhooks };
}

function inputIdOf(event: NewEvent): string | undefined {
  const refersBack = event.type === 'steer.applied' || event.type === 'message.withdrawn';
  return 'id' in event && !refersBack ? event.id : undefined;
}

/** The steps whose deltas this event replaces or withdraws. */
function stepsSettledBy(event: NewEvent, { state }: TaskRecord): string[] {
  switch (event.type) {
    case 'model.completed':
    case 'model.failed':
    case 'tool.completed':
      return [event.step];
    case 'run.started':
      return state.turn?.streaming ? [state.turn.streaming] : [];
    default:
      return [];
  }
}
