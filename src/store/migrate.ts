import { runner } from 'node-pg-migrate';
import { type Database, isOutage } from './database.ts';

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
  } catch (error) {
    // The runner rewords some errors, so only the connection can tell whether Postgres went away.
    const lost = await client.query('select').catch((lost: unknown) => lost);
    throw isOutage(lost) ? lost : error;
  } finally {
    client.release();
  }
}
