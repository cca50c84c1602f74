import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Delta } from '../domain/events.ts';
import type { Logger } from '../domain/logger.ts';
import { type Db, throughOutages } from './database.ts';
import { CHANNEL } from './listener.ts';

/** A row costs the same whatever it holds, so a worker with many streams writes less often. */
const pauseAfter = (streams: number): number => Math.min(Math.max(20, streams / 5), 250);

const WRITE_BATCH = `
  with batch as (
    select * from unnest($1::bigint[], $2::bigint[], $3::text[], $4::json[]) with ordinality as d (key, epoch, step, body, n)
    -- Sent again after a lost connection, the batch may have been committed already.
    where not ($7 and exists (select from deltas where task_key = any($1) and batch = $5))
  ), fenced as (
    select key, epoch, count from tasks join (select key, epoch, count(*) from batch group by key, epoch) as run using (key, epoch)
    order by key for no key update of tasks
  ), task as (
    update tasks set seq = seq + count, last_activity_at = greatest(last_activity_at, $6)
    from fenced where tasks.key = fenced.key returning tasks.key, tasks.epoch, seq - count as last_seq
  ), new_deltas as (
    insert into deltas (task_key, seq, step, batch, body)
    select key, last_seq + row_number() over (partition by key order by n), step, $5, body
    from task join batch using (key, epoch)
  )
  -- A notification holds 8,000 bytes.
  select pg_notify('${CHANNEL.deltas}', string_agg(key::text, ','))
  from (select key, row_number() over () / 400 as chunk from task) as keys group by chunk`;

interface Pending {
  key: number;
  epoch: number;
  delta: Delta;
}

/** Writes the live text of all of a worker's tasks, in one statement per tick. */
export class DeltaWriter {
  readonly #db: Db;
  readonly #log: Logger;
  /** By step. */
  #pending = new Map<string, Pending[]>();
  #inFlight?: { steps: Map<string, unknown>; written: Promise<void> };
  #ticking = false;

  constructor(db: Db, log: Logger) {
    this.#db = db;
    this.#log = log;
  }

  push(key: number, epoch: number, delta: Delta): void {
    const queued = this.#pending.get(delta.step) ?? [];
    const last = queued.at(-1);
    if (last?.epoch === epoch && kindOf(last.delta) === kindOf(delta)) last.delta.text += delta.text;
    else queued.push({ key, epoch, delta });
    this.#pending.set(delta.step, queued);
    if (!this.#ticking) void this.#tickWhileBusy();
  }

  /** Forgets what a step has not yet written, and waits for what it is writing: no delta may follow its commit. */
  async close(step: string): Promise<void> {
    this.#pending.delete(step);
    if (this.#inFlight?.steps.has(step)) await this.#inFlight.written;
  }

  async #tickWhileBusy(): Promise<void> {
    this.#ticking = true;
    // Text that arrived in one read goes out together, and the first of it without waiting for a tick.
    await new Promise(setImmediate);
    while (this.#pending.size > 0) {
      const steps = this.#pending;
      this.#pending = new Map();
      this.#inFlight = { steps, written: this.#write([...steps.values()].flat()) };
      await this.#inFlight.written;
      this.#inFlight = undefined;
      await sleep(pauseAfter(steps.size));
    }
    this.#ticking = false;
  }

  async #write(batch: Pending[]): Promise<void> {
    const values = [
      batch.map(({ key }) => key),
      batch.map(({ epoch }) => epoch),
      batch.map(({ delta }) => delta.step),
      batch.map(({ delta }) => delta),
      randomUUID(),
      Date.now(),
    ];
    let tries = 0;
    await throughOutages(undefined, () =>
      this.#db.query({ name: 'write_deltas', text: WRITE_BATCH, values: [...values, tries++ > 0] }),
    ).catch((error: unknown) => this.#log.error({ err: error }, 'could not write live output'));
  }
}

const kindOf = (delta: Delta): string => ('kind' in delta ? delta.kind : delta.type);

export async function readDeltas(db: Db, key: number, step: string): Promise<Delta[]> {
  const { rows } = await db.query<{ body: Delta }>(
    'select body from deltas where task_key = $1 and step = $2 order by seq',
    [key, step],
  );
  return rows.map(({ body }) => body);
}

export async function dropDeltas(db: Db, keys: number[]): Promise<void> {
  await db.query('delete from deltas where task_key = any($1)', [keys]);
}
