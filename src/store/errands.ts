import type { Errand } from '../domain/errands.ts';
import { newId } from '../domain/ids.ts';
import type { Db } from './database.ts';

export interface StoredErrand {
  /** Starts with the errand's kind. */
  id: string;
  body: Errand;
}

/** How long an errand is left to the process that committed it. */
export const FIRST_TRY_SECONDS = 2;

export const storable = (body: Errand): StoredErrand => ({ id: newId(body.kind), body });

export async function insertErrands(db: Db, taskId: string, bodies: Errand[]): Promise<StoredErrand[]> {
  const errands = bodies.map(storable);
  await db.query(
    `insert into errands (id, task_id, body, due_at)
     select id, $1, body, now() + make_interval(secs => $4) from unnest($2::text[], $3::json[]) as errand (id, body)`,
    [taskId, errands.map(({ id }) => id), bodies, FIRST_TRY_SECONDS],
  );
  return errands;
}

/**
 * Takes errands that are due, and keeps them from other workers for `leaseSeconds`.
 * Those that keep failing back off, except for signals, which someone is waiting for.
 */
export async function claimErrands(db: Db, limit: number, leaseSeconds: number): Promise<StoredErrand[]> {
  const { rows } = await db.query<StoredErrand>({
    name: 'claim_errands',
    text: `update errands set attempts = attempts + 1,
             due_at = now() + make_interval(secs => $2) * case when id like 'signal%' then 1 else least(attempts + 1, 150) end
           where id in (select id from errands where due_at <= now() order by due_at limit $1 for update skip locked)
           returning id, body`,
    values: [limit, leaseSeconds],
  });
  return rows;
}

export async function finishErrand(db: Db, id: string): Promise<void> {
  await db.query({ name: 'finish_errand', text: 'delete from errands where id = $1', values: [id] });
}
