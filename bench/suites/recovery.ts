import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Script } from '../../src/stack/scripted-model.ts';
import { call, holding, partWhere } from '../../test/support/tasks.ts';
import { until } from '../../test/support/wait.ts';
import { completed, inLanes, median, percentile, type Suite, samples, withStack } from '../measure.ts';

const KILLS = 20;
const TASKS = 100;
const ROUNDS_BEFORE = 5;

export const recovery: Suite = async (report) => {
  const interrupted = new Set<string>();
  const resumed = new EventEmitter().setMaxListeners(0);
  const script: Script = ({ lastUser, results }) => {
    if (results.length < ROUNDS_BEFORE) return call('list');
    if (lastUser === 'warm up') return 'Done.';
    if (!interrupted.has(lastUser)) return interrupted.add(lastUser) && holding('Half an answer');
    resumed.emit(lastUser, performance.now());
    return holding('A whole answer', sleep(500, '.'));
  };

  await withStack({ script, workers: 1 }, async (stack, client) => {
    let victim = stack.workers[0];
    let tasks = 0;

    /** The tasks start while the victim is the only worker. The standby has run nothing yet, as after any restart. */
    async function msToResumeAll(count: number, signal: NodeJS.Signals): Promise<number> {
      const ids = Array.from({ length: count }, () => `task-${tasks++}`);
      await inLanes(count, 10, async (index) => {
        await client.submit({ id: ids[index], input: ids[index] });
        await partWhere(client, ids[index], ({ partial }) => partial);
      });
      const standby = await stack.startWorker();
      await until(async () => (await client.workers()).data.length === 2, 'the standby');
      await sleep(1000);

      const requests = Promise.all(ids.map((id) => once(resumed, id)));
      const killedAt = performance.now();
      void victim.kill(signal);
      const ms = Math.max(...(await requests).flat()) - killedAt;
      await Promise.all(ids.map((id) => completed(client, { id })));
      victim = standby;
      return ms;
    }

    await completed(client, client.submit({ input: 'warm up' }));
    const kills = await samples(KILLS, () => msToResumeAll(1, 'SIGKILL'), 1);
    report(`SIGKILL in mid-stream to the next model request, median of ${KILLS}`, median(kills), 'ms', 200);
    report('  p95', percentile(kills, 0.95), 'ms', 300);
    report('SIGTERM, median of 5', median(await samples(5, () => msToResumeAll(1, 'SIGTERM'))), 'ms');
    const crowd = await samples(3, () => msToResumeAll(TASKS, 'SIGKILL'));
    report(`SIGKILL to all of ${TASKS} tasks going again, median of 3`, median(crowd) / 1000, 's', 3);
  });
};
