import { HoldfastError, messageOf } from '../domain/errors.ts';
import type { Logger } from '../domain/logger.ts';
import { Database, throughOutages } from './database.ts';
import { migrate } from './migrate.ts';

const STARTUP_PATIENCE_MS = 30_000;

/** Waits for Postgres, which may be starting beside us, and brings its schema up to date. */
export async function connectDatabase(url: string | undefined, migrations: string, log: Logger): Promise<Database> {
  if (!url)
    throw new HoldfastError(
      'bad_setting',
      'DATABASE_URL is not set. Set it, or use `holdfast up`, which runs its own Postgres.',
    );
  const database = new Database(url, log);
  const patience = AbortSignal.timeout(STARTUP_PATIENCE_MS);
  try {
    await throughOutages(patience, () => migrate(database, migrations));
    return database;
  } catch (error) {
    const cause = patience.aborted ? `it has not answered for ${STARTUP_PATIENCE_MS / 1000} s` : messageOf(error);
    throw new HoldfastError('database_unavailable', `The Postgres at DATABASE_URL cannot be used: ${cause}`);
  }
}
