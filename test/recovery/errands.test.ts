import { fileURLToPath } from 'node:url';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { connectDatabase } from '../../src/store/connect.ts';
import { claimErrands, insertErrands } from '../../src/store/errands.ts';
import { createDatabase } from '../support/shared-servers.ts';

const MIGRATIONS = fileURLToPath(new URL('../../src/store/migrations', import.meta.url));

test('a clean-up that keeps failing is tried less and less often, and a signal as often as ever', async () => {
  const { pool } = await connectDatabase(await createDatabase(), MIGRATIONS, pino({ level: 'silent' }));
  onTestFinished(() => pool.end());
  await insertErrands(pool, 'task', [{ kind: 'remove_files' }, { kind: 'signal' }]);

  async function leasesUntilNextTries(failures: number) {
    await pool.query('update errands set due_at = now(), attempts = $1', [failures]);
    expect(await claimErrands(pool, 10, 60)).toHaveLength(2);
    const { rows } = await pool.query(
      'select ceil(extract(epoch from due_at - now()) / 60)::int as leases from errands order by id',
    );
    return rows.map(({ leases }) => leases);
  }
  expect(await leasesUntilNextTries(0)).toEqual([1, 1]);
  expect(await leasesUntilNextTries(9)).toEqual([10, 1]);
  expect(await leasesUntilNextTries(1000)).toEqual([150, 1]);
  expect(await claimErrands(pool, 10, 60)).toEqual([]);
});
