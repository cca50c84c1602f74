// Reading the journal.
import type { EventOf, JournalEvent, TaskEvent } from '../domain/events.ts';
import type { Db } from './database.ts';

interface Row<E> {
  seq: number;
  body: E;
}

const withSeq = <E extends object>({ seq, body }: Row<E>): E => Object.assign(body, { seq });

/** Both ends included. */
export interface SeqRange {
  from: number;
  to: number;
}

export async function readEvents(db: Db, key: number, { from, to }: SeqRange, limit?: number): Promise<JournalEvent[]> {
  const { rows } = await db.query<Row<JournalEvent>>({
    name: 'read_events',
    text: 'select seq, body from events where task_key = $1 and seq between $2 and $3 order by seq limit $4',
    values: [key, from, to, limit],
  });
  return rows.map(withSeq);
}

/** What the fold needs: deltas too, but nothing that only the model sees. */
export async function readChat(db: Db, key: number, { from, to }: SeqRange): Promise<TaskEvent[]> {
  const { rows } = await db.query<Row<TaskEvent>>({
    name: 'read_chat',
    text: `select seq, body from events where task_key = $1 and seq between $2 and $3 and type not like 'context.%'
           union all select seq, body from deltas where task_key = $1 and seq between $2 and $3
           order by seq`,
    values: [key, from, to],
  });
  return rows.map(withSeq);
}

/** For each reader, up to `limit` events and deltas after its cursor; undefined where the task is gone. */
export async function readAfter(
  db: Db,
  readers: { key: number; cursor: number }[],
  limit: number,
): Promise<(TaskEvent[] | undefined)[]> {
  const { rows } = await db.query<Row<TaskEvent | null> & { reader: number }>({
    name: 'read_after',
    text: `select reader - 1 as reader, event.seq, event.body
           from unnest($1::bigint[], $2::bigint[]) with ordinality as wanted (key, cursor, reader)
           join tasks using (key)
           left join lateral (
             (select seq, body from events where task_key = key and seq > cursor order by seq limit $3)
             union all (select seq, body from deltas where task_key = key and seq > cursor order by seq limit $3)
             order by seq limit $3
           ) as event on true
           order by reader, event.seq`,
    values: [readers.map(({ key }) => key), readers.map(({ cursor }) => cursor), limit],
  });
  const batches = new Array<TaskEvent[] | undefined>(readers.length);
  for (const { reader, seq, body } of rows) {
    batches[reader] ??= [];
    if (body) batches[reader].push(withSeq({ seq, body }));
  }
  return batches;
}

/** The events that accepted these inputs, oldest first. */
export async function readInputs(db: Db, key: number, ids: string[]): Promise<JournalEvent[]> {
  if (ids.length === 0) return [];
  const { rows } = await db.query<Row<JournalEvent>>({
    name: 'read_inputs',
    text: 'select seq, body from events where task_key = $1 and input_id = any($2) order by seq',
    values: [key, ids],
  });
  return rows.map(withSeq);
}

/** A turn's events run from its start to the next turn's. */
export async function readStarts<T extends 'turn.started' | 'run.started'>(
  db: Db,
  key: number,
  type: T,
  { from, to }: SeqRange,
  limit?: number,
): Promise<EventOf<T>[]> {
  const { rows } = await db.query<Row<EventOf<T>>>(
    'select seq, body from events where task_key = $1 and type = $2 and seq between $3 and $4 order by seq limit $5',
    [key, type, from, to, limit],
  );
  return rows.map(withSeq);
}

/** Earlier rewinds stay on record, for a reader whose cursor is older than they are. */
export async function dropEventsFrom(db: Db, key: number, seq: number): Promise<void> {
  await db.query(`delete from events where task_key = $1 and seq >= $2 and type <> 'turns.dropped'`, [key, seq]);
}
