import { Refusal } from '../domain/errors.ts';
import type { Db } from './database.ts';

export interface IdempotencyKey {
  owner?: string;
  key: string;
  /** A hash of the request that the key came with. */
  fingerprint: string;
}

const KEPT_DAYS = 7;

/**
 * Runs `work` unless this key has an answer already. It must be called inside `work`'s transaction,
 * where a second request with the same key waits for the first to commit.
 */
export async function once<T extends { id: string }>(
  db: Db,
  { owner = '', key, fingerprint }: IdempotencyKey,
  work: () => Promise<T>,
): Promise<T> {
  const { rows } = await db.query<{ fingerprint: string; answer: T | null }>({
    name: 'claim_idempotency_key',
    text: `insert into idempotency_keys (owner, key, fingerprint) values ($1, $2, $3)
           on conflict (owner, key) do update set key = $2 returning fingerprint, answer`,
    values: [owner, key, fingerprint],
  });
  if (rows[0]?.fingerprint !== fingerprint) {
    throw new Refusal(
      409,
      'idempotency_conflict',
      'This Idempotency-Key came with another request before. Use a new key.',
    );
  }
  if (rows[0].answer) return rows[0].answer;
  const answer = await work();
  await db.query({
    name: 'answer_idempotency_key',
    text: 'update idempotency_keys set task_id = $3, answer = $4 where owner = $1 and key = $2',
    values: [owner, key, answer.id, answer],
  });
  return answer;
}

export async function expireIdempotencyKeys(db: Db): Promise<void> {
  await db.query('delete from idempotency_keys where created_at < now() - make_interval(days => $1)', [KEPT_DAYS]);
}

/** The stored answers hold some of the tasks' content. */
export async function forgetIdempotencyKeys(db: Db, taskIds: string[]): Promise<void> {
  await db.query('delete from idempotency_keys where task_id = any($1)', [taskIds]);
}
