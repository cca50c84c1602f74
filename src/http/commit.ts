// Every request that changes a task: one transaction, at most once per Idempotency-Key, then its errands.
import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../domain/errors.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { Task } from '../domain/views.ts';
import type { Db } from '../store/database.ts';
import type { StoredErrand } from '../store/errands.ts';
import { type IdempotencyKey, once } from '../store/idempotency.ts';
import type { Written } from '../store/journal.ts';
import { lockTask } from '../store/tasks.ts';
import { present } from './present.ts';
import type { Call } from './route.ts';
import type { Services } from './services.ts';

const MAX_KEY_CHARS = 255;
/** The change is safe once committed, so a Temporal that is down delays the answer only this long. */
const ERRAND_PATIENCE_MS = 1000;

export async function commit(call: Call, write: (db: Db) => Promise<Written>): Promise<Task> {
  const { services } = call;
  const key = idempotencyKeyOf(call);
  let errands: StoredErrand[] = [];
  const task = await services.database.transaction((db) => {
    const work = async () => {
      const written = await write(db);
      errands = written.errands;
      return present(services, written.task);
    };
    return key ? once(db, key, work) : work();
  });
  await startErrands(services, errands);
  return task;
}

/** For the task that the path names. */
export const change = (call: Call, write: (db: Db, task: TaskRecord) => Promise<Written>): Promise<Task> =>
  commit(call, async (db) => write(db, await lockTask(db, call.task)));

export function startErrands(
  { errands }: Services,
  due: StoredErrand[],
  patienceMs = ERRAND_PATIENCE_MS,
): Promise<void> {
  return Promise.race([errands.run(due), sleep(patienceMs, undefined, { ref: false })]);
}

function idempotencyKeyOf({ request, owner, body }: Call): IdempotencyKey | undefined {
  const key = request.get('Idempotency-Key');
  if (key === undefined || request.method !== 'POST') return undefined;
  if (key.length === 0 || key.length > MAX_KEY_CHARS) {
    throw new Refusal(400, 'invalid_idempotency_key', `Idempotency-Key must be 1 to ${MAX_KEY_CHARS} characters.`);
  }
  return { owner, key, fingerprint: hash('sha256', `${request.path} ${JSON.stringify(body)}`) };
}
