import { runner } from 'node-pg-migrate';
import type { Database } from './database.ts';

/** Processes that start together take turns on an advisory lock. */
export async function migrate(database: Database, folder: string): Promise<void> {
  const client = await database.pool.connect();
  try {
    await runner({
      dbClient: client,
      dir: folder,
      direction: 'up',
      migrationsTable: 'migrations',
      singleTransaction: true,
      advisoryLockMode: 'wait',
      // During a rolling upgrade, the database may know migrations that this build does not.
      checkOrder: false,
      log: () => {},
    });
  } finally {
    client.release();
  }
}
