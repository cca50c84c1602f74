import pg from 'pg';
import { expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { query } from '../support/shared-servers.ts';
import { gate, holding } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { HELD_COMMAND, inCommand, QUICK_COMMAND, stage, stalling, workerOf } from './support.ts';

const world = await sceneStack({ ownServers: true });
const { stack, client } = world;

test.each(['postgres', 'temporal', 'api'])('tasks and their streams go on after %s is killed', async (name) => {
  const rest = gate();
  const talking = await stage(world, [
    () =>
      holding(
        'One ',
        rest.opened.then(() => 'answer.'),
      ),
  ]);
  const [working] = await Promise.all([inCommand(world), talking.streaming('One ')]);
  await stack[name].kill();
  rest.open();
  const accepted = name === 'temporal' ? [await stage(world, ['Done.'])] : [];
  await stack[name].start();
  await working.go();
  for (const task of [talking, working, ...accepted]) expect(await task.ended()).toMatchObject({ phase: 'COMPLETED' });
  expect(await talking.outline()).toEqual(['text: One answer.']);
  expect([working.requests[1].results, working.file('runs.log')]).toEqual([['before\nafter\n'], 'ran\n']);
});

test('a worker that is checking the schema when Postgres is killed still starts', async () => {
  const blocker = new pg.Client(stack.databaseUrl).on('error', () => {});
  await blocker.connect();
  await blocker.query('begin; lock table migrations');
  const restarted = stack.workers[0].restart();
  const waiting = "select from pg_locks where relation = 'migrations'::regclass and not granted";
  await until(async () => (await query(stack.databaseUrl, waiting)).length > 0, 'the schema check');
  await stack.postgres.kill();
  await stack.postgres.start();
  await restarted;
  expect(await (await stage(world, ['Done.'])).ended()).toMatchObject({ phase: 'COMPLETED' });
});

test('a command starts while Temporal records its reply, and a cancel then tells how far it got', async () => {
  const frozen = gate();
  const task = await stage(world, [QUICK_COMMAND, () => frozen.opened.then(() => HELD_COMMAND)]);
  await until(() => task.requests.length === 2, 'the second request');
  await stack.temporal.kill('SIGSTOP');
  frozen.open();
  await until(() => task.file('runs.log') === 'ran\nran\n', 'the command');
  const cancelled = client.cancel(task.id);
  await task.reaches('CANCELLING');
  await stack.temporal.kill('SIGCONT');
  await cancelled;
  expect(await task.ended()).toMatchObject({ phase: 'CANCELLED' });
  expect(await task.journal('tool.started')).toHaveLength(1);
  expect((await task.parts())[1]).toMatchObject({ status: 'cancelled', output: expect.stringContaining('before') });
});

test("an open stream does not hold up the API's shutdown", async () => {
  const task = await inCommand(world);
  const stream = await fetch(`${stack.url}/v1/tasks/${task.id}/events`, {
    headers: { authorization: `Bearer ${stack.apiKey}` },
  });
  const stopped = stack.api.kill('SIGTERM');
  // Were it cut off when the API lost patience, reading it would fail.
  expect(await stream.text()).toContain('snapshot');
  await stopped;
  expect(await stack.api.exited).toEqual({ code: 0, signal: null });
  await stack.api.start();
  await task.go();
  await task.ended();
});

test('a worker that is replaced hands its tasks over, without waiting for a timeout or a command', async () => {
  const talking = await stage(world, [stalling('Half'), 'Done.']);
  const [working] = await Promise.all([inCommand(world), talking.streaming('Half')]);
  const old = await workerOf(world, working);
  await stack.startWorker({ HOLDFAST_DRAIN_SECONDS: '60' });
  await old.kill('SIGTERM');
  expect(await old.exited).toEqual({ code: 0, signal: null });
  await working.go();
  for (const task of [talking, working]) {
    expect(await task.ended()).toMatchObject({ phase: 'COMPLETED' });
    expect((await task.journal('run.started'))[1].recovery).toMatchObject({
      reason: expect.stringContaining('handed the task over'),
      counted: false,
    });
  }
});

test('with HOLDFAST_DRAIN_SECONDS a worker stays until its command has ended, and takes no new work', async () => {
  const task = await inCommand(world);
  const draining = await workerOf(world, task);
  const stopped = draining.kill('SIGTERM');
  await stack.startWorker();
  const newcomer = await stage(world, ['Done.']);
  await newcomer.ended();
  expect((await newcomer.journal('model.started'))[0].worker).not.toMatch(`${draining.pid}@`);
  expect((await client.workers()).data.map(({ pid }) => pid)).toContain(draining.pid);
  await task.go();
  await stopped;
  await task.ended();
  expect([task.requests.at(-1).results, task.file('runs.log')]).toEqual([['before\nafter\n'], 'ran\n']);
});
