// What operators do in Temporal, with its own CLI, and the sweep that notices.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call, ended, pendingDecision, together } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { inCommand, liveOutput, QUICK_COMMAND, stage, temporalCli } from './support.ts';

const env = { HOLDFAST_SWEEP_SECONDS: '0.5', HOLDFAST_SILENCE_SECONDS: '0.5' };
const world = await sceneStack({ env });
const { stack, client } = world;
const workflow = (verb: string, { id }, ...flags: string[]) => temporalCli(stack, 'workflow', verb, '-w', id, ...flags);

describe.concurrent('in Temporal', () => {
  test('a cancel cancels the turn and kills its jobs', async ({ expect }) => {
    const task = await inCommand(world);
    await workflow('cancel', task);
    expect(await task.ended()).toMatchObject({ phase: 'CANCELLED' });
    expect(await task.outline()).toEqual(['tool: shell cancelled']);
  });

  test('a terminate fails the turn at the next sweep, with calls answered; a retry goes on', async ({ expect }) => {
    const task = await inCommand(world);
    await workflow('terminate', task);
    expect(await task.ended()).toMatchObject({
      phase: 'FAILED',
      error: { message: expect.stringMatching(/terminated/) },
    });
    expect(await task.outline()).toEqual(['tool: shell cancelled', 'error: workflow_closed']);
    await client.retry(task.id);
    expect(await ended(client, task.id)).toMatchObject({ output: 'Done.' });
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test('a terminate is noticed also while the task waits for a person', async ({ expect }) => {
    const task = await stage(world, [QUICK_COMMAND], { permissions: { shell: 'ask' } });
    await pendingDecision(client, task.id);
    await workflow('terminate', task);
    expect(await task.ended()).toMatchObject({ error: { code: 'workflow_closed' }, decisions: [] });
  });

  test.for(['FirstWorkflowTask', 'LastWorkflowTask'])('a reset to the %s repeats nothing', async (type, { expect }) => {
    const command = 'echo ran >> runs.log; i=0; until [ -e go ]; do echo $((i += 1)); sleep 0.1; done';
    const task = await stage(world, [QUICK_COMMAND, call('shell', { command }), 'Done.']);
    await until(() => liveOutput(task).includes('3\n'), 'the command');
    await workflow('reset', task, '--type', type, '--reason', 'test');
    await until(async () => (await task.journal('tool.started')).length > 2, 'the command to be attached to');
    const { length } = liveOutput(task);
    await until(() => liveOutput(task).length > length + 30, 'more output');
    await task.go();
    expect(await task.ended()).toMatchObject({ output: 'Done.' });
    expect(task.requests).toHaveLength(3);
    expect(task.file('runs.log')).toBe('ran\nran\n');
    expect(task.requests[2].results[1]).toContain(liveOutput(task).replace('done\n', ''));
  });

  test('a workflow that cannot progress fails the turn, with the reason', async ({ expect }) => {
    const task = await inCommand(world);
    const replacing = ['--id-conflict-policy', 'TerminateExisting', '--task-timeout', '1s'];
    await workflow('start', task, '--type', 'fromAnotherBuild', '--task-queue', stack.taskQueue, ...replacing);
    expect(await task.ended(80_000)).toMatchObject({ phase: 'FAILED', error: { code: 'workflow_stuck' } });
    expect(await task.outline()).toEqual(['tool: shell cancelled', 'error: workflow_stuck']);
  });
});

test('the sweep leaves alone a subagent that is committed but not yet started', async ({ expect }) => {
  const eager = await stack.startWorker({ HOLDFAST_SWEEP_SECONDS: '0.1', HOLDFAST_SILENCE_SECONDS: '0' });
  const spawning = Array.from({ length: 20 }, () => call('spawn_agent', { task: world.model.add('Found.').input }));
  const task = await stage(world, [together(...spawning), 'Done.']);
  await task.ended();
  await eager.kill('SIGTERM');
  expect(task.requests.at(-1).results).toEqual(spawning.map(() => 'Found.'));
});

test('the sweep leaves alone a silent task that is working, or waiting for a worker', async ({ expect }) => {
  const task = await inCommand(world);
  await stack.startWorker({ HOLDFAST_TASK_QUEUE: 'elsewhere' });
  await stack.workers[0].kill();
  // Several sweeps by the other pool's worker.
  await sleep(3000);
  await stack.workers[0].start();
  await task.go();
  expect(await task.ended()).toMatchObject({ phase: 'COMPLETED' });
});
