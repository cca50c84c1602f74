// Webhooks that are still to be delivered. They are inserted with their events, and deleted with their tasks.
import type { Webhook } from '../domain/webhooks.ts';
import type { Db } from './database.ts';

export interface DueWebhook extends Webhook {
  task: string;
  /** This one included. */
  attempts: number;
}

/** Takes the one that has been due longest, and keeps it from other workers for `leaseSeconds`. */
export async function claimWebhook(
  db: Db,
  exceptReceivers: string[],
  leaseSeconds: number,
): Promise<DueWebhook | undefined> {
  const { rows } = await db.query<DueWebhook>({
    name: 'claim_webhook',
    text: `update webhooks set attempts = attempts + 1, due_at = now() + make_interval(secs => $2)
           where id = (select id from webhooks where due_at <= now() and receiver <> all($1)
                       order by due_at limit 1 for update skip locked)
           returning id, url, receiver, json, attempts, (select id from tasks where key = task_key) as task`,
    values: [exceptReceivers, leaseSeconds],
  });
  return rows[0];
}

export async function postponeWebhook(db: Db, id: string, seconds: number): Promise<void> {
  await db.query('update webhooks set due_at = now() + make_interval(secs => $2) where id = $1', [id, seconds]);
}

export async function dropWebhook(db: Db, id: string): Promise<void> {
  await db.query('delete from webhooks where id = $1', [id]);
}
