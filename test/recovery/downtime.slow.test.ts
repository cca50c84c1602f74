import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { HELD_COMMAND, stage } from './support.ts';

const world = await sceneStack();
const { stack, model } = world;
const [worker] = stack.workers;

test.each([
  ['dead', () => worker.kill('SIGKILL'), () => worker.start()],
  ['frozen', () => worker.kill('SIGSTOP'), () => worker.kill('SIGCONT')],
])('elapsed time leaves out the time for which the only worker is %s', async (_, stop, start) => {
  const DOWN_MS = 9000;
  /** A worker is presumed to work on for two pulses after its last. */
  const GRACE_MS = 2500;
  const child = model.add(HELD_COMMAND, 'Done.');
  const alone = await stage(world, [HELD_COMMAND, 'Done.']);
  const parent = await stage(world, [call('spawn_agent', { task: child.input }), 'Done.']);
  await until(async () => child.requests.length && (await alone.get()).elapsed_ms > 3000, 'three seconds of work');
  await stop();
  await sleep(DOWN_MS);
  await start();
  await until(async () => (await alone.get()).elapsed_ms > 7000, 'more work');
  for (const task of [alone, parent]) {
    await task.go();
    const { phase, elapsed_ms, started_at } = await task.ended();
    expect(phase).toBe('COMPLETED');
    expect(elapsed_ms).toBeGreaterThan(3000);
    expect(elapsed_ms).toBeLessThan(Date.now() - Date.parse(started_at) - DOWN_MS + GRACE_MS);
  }
});
