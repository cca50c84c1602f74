// A worker holds an advisory lock for as long as it lives. Postgres frees it the moment the
// worker's connection closes, which is how its peers learn of a death in milliseconds.
import type { Worker } from '../domain/views.ts';
import type { Db } from './database.ts';
import { CHANNEL } from './listener.ts';

export type WorkerIdentity = Omit<Worker, 'tasks'>;

/** Sets Holdfast's advisory locks apart from others in the database: "hold" in ASCII. */
const LOCK_CLASS = 0x686f6c64;

const HOLDS_LOCK = `exists (
  select from pg_locks
  where locktype = 'advisory' and classid = ${LOCK_CLASS} and objid = lock_id and mode = 'ExclusiveLock' and granted
    and database = (select oid from pg_database where datname = current_database()))`;

/** The worker counts as alive until this connection closes. */
export async function enlist(connection: Db, { id, host, pid, pool }: WorkerIdentity): Promise<void> {
  // Without probes, a lost host would keep its lock for hours.
  await connection.query('set tcp_keepalives_idle = 5; set tcp_keepalives_interval = 2; set tcp_keepalives_count = 3');
  await connection.query(
    `with worker as (
       insert into workers (id, host, pid, pool) values ($1, $2, $3, $4)
       on conflict (id) do update set lock_id = default returning lock_id
     ) select pg_advisory_lock(${LOCK_CLASS}, lock_id), pg_notify('${CHANNEL.workers}', '') from worker`,
    [id, host, pid, pool],
  );
}

export interface Peer {
  id: string;
  lock_id: number;
  alive: boolean;
}

export async function listPeers(db: Db): Promise<Peer[]> {
  const text = `select id, lock_id, ${HOLDS_LOCK} as alive from workers order by lock_id`;
  return (await db.query<Peer>({ name: 'list_peers', text })).rows;
}

/** Blocks the connection until the peer dies, or for about two seconds. */
export async function watchPeer(connection: Db, peer: Peer): Promise<void> {
  await connection.query(`call await_unlock(${LOCK_CLASS}, $1)`, [peer.lock_id]);
}

export async function forgetPeer(db: Db, peer: Peer): Promise<void> {
  await db.query('delete from workers where lock_id = $1', [peer.lock_id]);
}

export async function serverUptimeMs(db: Db): Promise<number> {
  const text = 'select (extract(epoch from now() - pg_postmaster_start_time()) * 1000)::bigint as ms';
  return (await db.query<{ ms: number }>(text)).rows[0]?.ms ?? 0;
}

/** The tasks that may have a step running on this worker. One that waits for a person can have a call beside it. */
export async function tasksOn(db: Db, workerId: string): Promise<string[]> {
  const { rows } = await db.query<{ id: string }>(
    `select id from tasks where active and $1 = any(workers) and (phase not like 'WAITING%' or alive_at > $2)
     order by phase like 'WAITING%', key`,
    [workerId, Date.now() - 10_000],
  );
  return rows.map(({ id }) => id);
}

export async function listWorkers(db: Db, owner: string | undefined): Promise<Worker[]> {
  const { rows } = await db.query<Worker>(
    `select id, host, pid, pool, array(
       select tasks.id from tasks
       where phase in ('RUNNING', 'RESUMING', 'CANCELLING') and workers[cardinality(workers)] = workers.id
         and ($1::text is null or owner = $1)
       order by key
     ) as tasks
     from workers where ${HOLDS_LOCK} order by lock_id`,
    [owner],
  );
  return rows;
}
