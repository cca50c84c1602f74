import { expect, test } from 'vitest';
import { MAX_FRUITLESS_RECOVERIES } from '../../src/domain/limits.ts';
import { sceneStack } from '../support/scene-stack.ts';
import { until } from '../support/wait.ts';
import { inCommand, QUICK_COMMAND, stage, stalling } from './support.ts';

const world = await sceneStack();
const [worker] = world.stack.workers;
const TIMEOUT_MS = 300_000;

test(
  'a step that kills its worker every time is given up, and a long command beside it lives',
  async () => {
    const innocent = await inCommand(world);
    const poison = await stage(world, [() => worker.restart().then(() => 'Never read.')]);
    expect(await poison.ended(TIMEOUT_MS)).toMatchObject({ phase: 'FAILED', error: { code: 'too_many_recoveries' } });
    const { length } = poison.requests;
    expect(length).toBeGreaterThan(MAX_FRUITLESS_RECOVERIES / 2);
    expect((await poison.get()).recoveries).toBeGreaterThanOrEqual(MAX_FRUITLESS_RECOVERIES);
    await innocent.go();
    expect(await innocent.ended()).toMatchObject({ phase: 'COMPLETED' });
    expect([innocent.file('runs.log'), poison.requests.length]).toEqual(['ran\n', length]);
  },
  TIMEOUT_MS,
);

test(
  'twenty crashes with progress between them leave one of everything',
  async () => {
    const rounds = Array.from({ length: 20 }, (_, round) => `Round ${round}`);
    const task = await stage(world, [...rounds.flatMap((text) => [QUICK_COMMAND, stalling(text)]), 'Done.']);
    for (const text of rounds) {
      await task.streaming(text);
      await worker.restart();
    }
    expect(await task.ended()).toMatchObject({ output: 'Done.', recoveries: 20 });
    expect(await task.outline()).toEqual([...rounds.map(() => 'tool: shell ok'), 'text: Done.']);
    expect(task.file('runs.log')).toBe('ran\n'.repeat(20));
  },
  TIMEOUT_MS,
);

test(
  'graceful stops do not count against a turn',
  async () => {
    const task = await inCommand(world);
    for (let starts = 1; starts <= MAX_FRUITLESS_RECOVERIES + 2; starts++) {
      await until(async () => (await task.journal('tool.started')).length >= starts, 'a worker to attach');
      await worker.restart('SIGTERM');
    }
    await task.go();
    expect(await task.ended()).toMatchObject({ phase: 'COMPLETED' });
  },
  TIMEOUT_MS,
);
