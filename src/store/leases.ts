import type { Db } from './database.ts';

/** Takes or extends a lease, unless another holder's has yet to expire. */
export async function takeLease(db: Db, name: string, holder: string, seconds: number): Promise<boolean> {
  const { rowCount } = await db.query(
    `insert into leases values ($1, $2, now() + make_interval(secs => $3))
     on conflict (name) do update set holder = $2, expires_at = excluded.expires_at
     where leases.holder = $2 or leases.expires_at <= now()`,
    [name, holder, seconds],
  );
  return rowCount === 1;
}

/** Tells whether `holder` was the last to take it. */
export async function endLease(db: Db, name: string, holder: string): Promise<boolean> {
  const text = 'update leases set expires_at = now() where name = $1 and holder = $2';
  return (await db.query(text, [name, holder])).rowCount === 1;
}
