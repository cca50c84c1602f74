import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../domain/errors.ts';
import type { Logger } from '../domain/logger.ts';
import type { Database } from '../store/database.ts';
import { expireIdempotencyKeys } from '../store/idempotency.ts';
import type { Written } from '../store/journal.ts';
import { takeLease } from '../store/leases.ts';
import { deleteTask } from '../store/removal.ts';
import { lockTask, settledTaskIds } from '../store/tasks.ts';
import type { Errands } from './errands.ts';
import { sweep } from './sweep.ts';
import type { Webhooks } from './webhooks.ts';
import type { Workflows } from './workflows.ts';

/** Only for what was left over: new errands and webhooks are taken up by the process that commits them. */
const POLL_MS = 2000;
const SAVE_METRICS_MS = 1000;
const DELETIONS_PER_SWEEP = 1000;

interface Dependencies {
  database: Database;
  workflows: Workflows;
  errands: Errands;
  metrics: { save(): Promise<void> };
  webhooks: Webhooks;
  log: Logger;
  workerId: string;
  onWritten(written: Written): void;
}

interface Schedule {
  sweepSeconds: number;
  silenceSeconds: number;
  retentionDays?: number;
}

/**
 * Every worker retries errands and webhooks, and saves its metrics.
 * One at a time sweeps, and removes what has outlived its retention.
 */
export function keepHouse(dependencies: Dependencies, schedule: Schedule): void {
  const { database, errands, webhooks, log, workerId } = dependencies;
  const { sweepSeconds, silenceSeconds, retentionDays } = schedule;

  async function every(ms: number, chore: string, work: () => Promise<void>): Promise<void> {
    for (;;) {
      await work().catch((error: unknown) =>
        log.warn({ chore, reason: messageOf(error) }, 'a chore failed and will be tried again'),
      );
      await sleep(ms);
    }
  }

  void every(POLL_MS, 'errands', () => errands.runOverdue());
  void every(POLL_MS, 'webhooks', () => webhooks.sendDue());
  void every(SAVE_METRICS_MS, 'metrics', () => dependencies.metrics.save());
  const inTurns = (chore: string, work: () => Promise<void>) =>
    every(sweepSeconds * 1000, chore, async () => {
      if (await takeLease(database.pool, chore, workerId, sweepSeconds * 0.9)) await work();
    });
  void inTurns('sweep', () => sweep(dependencies, silenceSeconds * 1000));
  void inTurns('retention', async () => {
    await expireIdempotencyKeys(database.pool);
    if (retentionDays) await deleteOlderThan(dependencies, Date.now() - retentionDays * 24 * 3600_000);
  });
}

async function deleteOlderThan({ database, errands }: Dependencies, time: number): Promise<void> {
  for (const id of await settledTaskIds(database.pool, time, DELETIONS_PER_SWEEP)) {
    const cleanUp = await database.transaction(async (db) => {
      const task = await lockTask(db, { id });
      return task.last_activity_at < time ? deleteTask(db, task) : [];
    });
    await errands.run(cleanUp);
  }
}
