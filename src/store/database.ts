import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { codeOf } from '../domain/errors.ts';
import type { Logger } from '../domain/logger.ts';

/** The pool, or one client inside a transaction. */
export type Db = Pick<pg.ClientBase, 'query'>;

const POOL_SIZE = 10;
const RECONNECT_MS = 100;

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

const connectionOptions = (url: string): pg.ClientConfig => ({
  connectionString: url,
  application_name: 'holdfast',
  connectionTimeoutMillis: 10_000,
  keepAlive: true,
  keepAliveInitialDelayMillis: 10_000,
  // A process frozen inside a transaction would otherwise hold its task's row against everyone else.
  idle_in_transaction_session_timeout: 3000,
  types,
});

export class Database {
  readonly pool: pg.Pool;
  readonly url: string;

  constructor(url: string, log: Logger) {
    this.url = url;
    this.pool = new pg.Pool({ ...connectionOptions(url), max: POOL_SIZE, idleTimeoutMillis: 300_000 });
    this.pool.on('error', (error) => log.debug({ reason: error.message }, 'lost an idle Postgres connection'));
    // A client that breaks while it is lent out fails its next query; the event alone must not end the process.
    this.pool.on('connect', (client) => client.on('error', () => {}));
  }

  async transaction<T>(work: (db: Db) => Promise<T>, mode: 'read write' | 'snapshot' = 'read write'): Promise<T> {
    const client = await this.pool.connect();
    try {
      await client.query(mode === 'snapshot' ? 'begin isolation level repeatable read read only' : 'begin');
      const result = await work(client);
      await client.query('commit');
      return result;
    } catch (error) {
      await client.query('rollback').catch(() => {});
      throw error;
    } finally {
      client.release();
    }
  }

  /**
   * Gives `use` a connection of its own, and a new one whenever it returns or the connection breaks,
   * for the life of the process. `broken` resolves when the connection is gone.
   */
  async holdConnection(use: (client: pg.Client, broken: Promise<void>) => Promise<void>): Promise<never> {
    for (;;) {
      const client = new pg.Client(connectionOptions(this.url));
      const broken = new Promise<void>((resolve) => client.on('error', () => resolve()).on('end', resolve));
      try {
        await client.connect();
        await use(client, broken);
      } catch {
        await sleep(RECONNECT_MS);
      } finally {
        client.end().catch(() => {});
      }
    }
  }
}

const SOCKET_CODES = /^E(CONNREFUSED|CONNRESET|PIPE|TIMEDOUT|HOSTUNREACH|NETUNREACH|AI_AGAIN|NOTFOUND)$/;
/** Connection lost, server stopping or starting, out of connections, idle too long, deadlock. */
const PASSING_SQL_STATES = /^(08...|57P0[123]|53300|25P03|40P01)$/;
/** pg gives these no code. */
const LOST_CONNECTION = /^(Connection terminated|timeout expired|timeout exceeded|Client .* not queryable)/;

/** Whether the same query could succeed later. It may already have taken effect. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const code = codeOf(error) ?? '';
  return SOCKET_CODES.test(code) || PASSING_SQL_STATES.test(code) || LOST_CONNECTION.test(error.message);
}

/** Repeats `work` until Postgres answers it, or `signal` fires. */
export async function throughOutages<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!isOutage(error)) throw error;
      await sleep(RECONNECT_MS);
      signal?.throwIfAborted();
    }
  }
}
