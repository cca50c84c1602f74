import type { Sample, Tally } from '../domain/metrics.ts';
import type { Db } from './database.ts';
import { listPeers } from './workers.ts';

/** In one order, so that workers saving together cannot deadlock. */
export async function addToTotals(db: Db, samples: Sample[]): Promise<void> {
  await db.query(
    `insert into metrics select * from unnest($1::text[], $2::float8[]) order by 1
     on conflict (series) do update set value = metrics.value + excluded.value`,
    [samples.map(({ series }) => series), samples.map(({ value }) => value)],
  );
}

export async function readTally(db: Db): Promise<Tally> {
  const [totals, phases, peers] = await Promise.all([
    db.query<Sample>('select series, value from metrics'),
    db.query<{ phase: string; count: number }>('select phase, count(*) from tasks group by phase'),
    listPeers(db),
  ]);
  return {
    totals: totals.rows,
    tasks: Object.fromEntries(phases.rows.map(({ phase, count }) => [phase, count])),
    workers: peers.filter(({ alive }) => alive).length,
  };
}
