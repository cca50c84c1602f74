// These wait out the real 30 and 60 seconds, and so run side by side.
import { mkdirSync, openSync, rmdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '@temporalio/client';
import { tsToMs } from '@temporalio/common';
import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { STAGE_PATIENCE_MS } from '../../src/domain/limits.ts';
import { sceneStack } from '../support/scene-stack.ts';
import { ended } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { QUICK_COMMAND, type Staged, stage, stalling, temporalCli } from './support.ts';

const [world, deserted] = await Promise.all([sceneStack(), sceneStack()]);
const { stack, client } = world;
const STAGES = ['resolveWorkspace', 'loadConfiguration'];
vi.setConfig({ maxConcurrency: 10 });

async function inMidStream(where = world, request = {}) {
  const task = await stage(where, [QUICK_COMMAND, stalling('Half'), 'Done.'], request);
  await task.streaming('Half');
  return task;
}

/** Like a stale mount: it is there for the first stage, which only looks, but the second cannot open it. */
function putStaleFolderAt(path: string) {
  mkdirSync(`${path}.stale`);
  symlinkSync(`/proc/${process.pid}/fd/${openSync(`${path}.stale`, 'r')}`, path);
  rmdirSync(`${path}.stale`);
}

const connection = Connection.lazy({ address: stack.temporalAddress });
afterAll(() => connection.close());

/** Gives the time at which the stage was first scheduled. */
function failingIn({ id }: Staged, activity: string, { temporalNamespace: namespace } = stack) {
  return until(async () => {
    const request = { namespace, execution: { workflowId: id } };
    const [pending] = (await connection.workflowService.describeWorkflowExecution(request)).pendingActivities;
    const failing = pending.activityType.name === activity && pending.attempt > 1;
    return failing && tsToMs(pending.expirationTime) - STAGE_PATIENCE_MS;
  }, `${activity} to be tried again`);
}

/** Keeps each stage failing for that long. */
async function outlast(task: Staged & { restore(): void }, ms: number) {
  await sleep(Math.max(0, (await failingIn(task, STAGES[0])) + ms - Date.now()));
  putStaleFolderAt(task.folder);
  await sleep(Math.max(0, (await failingIn(task, STAGES[1])) + ms - Date.now()));
  rmSync(task.folder);
  task.restore();
}

const secondsBetween = (first: { at: string }, second: { at: string }) =>
  (Date.parse(second.at) - Date.parse(first.at)) / 1000;

describe.concurrent('a run that starts while its workspace is unavailable', () => {
  const at: Record<string, Staged & { restore(): void }> = {};

  beforeAll(async () => {
    const requests = { briefly: {}, long: {}, forGood: {}, cancelled: {}, broken: {}, unscheduled: {} };
    Object.assign(requests, {
      timedOut: {},
      timed: { limits: { seconds: 15 } },
      resumeOnly: { workspace: { retry: 'resume_only' } },
    });
    const staging = Object.entries(requests).map(async ([name, request]) => {
      const task = await inMidStream(['unscheduled', 'timedOut'].includes(name) ? deserted : world, request);
      at[name] = { ...task, restore: task.takeWorkspaceAway() };
    });
    await Promise.all(staging);
    await Promise.all([world, deserted].map(({ stack }) => stack.workers[0].restart()));
  });

  test('completes if that passes in each stage', async ({ expect }) => {
    await outlast(at.briefly, 0);
    expect(await at.briefly.ended()).toMatchObject({ phase: 'COMPLETED', recoveries: 1 });
    expect(await at.briefly.outline()).toEqual(['tool: shell ok', 'text: Done.']);
    expect(at.briefly.file('runs.log')).toBe('ran\n');
  });

  test("has 30 s for each stage, under a retry policy that Temporal's history shows", async ({ expect }) => {
    await outlast(at.long, 25_000);
    expect(await at.long.ended()).toMatchObject({ phase: 'COMPLETED', recoveries: 1 });
    const retried = (await at.long.steps()).filter(({ attempts }) => attempts > 1);
    expect(retried).toMatchObject(STAGES.map(() => ({ kind: 'stage', status: 'completed' })));
    for (const { attempts } of retried) expect(attempts).toSatisfy((count) => count >= 10 && count <= 30);

    const { events } = JSON.parse(await temporalCli(stack, 'workflow', 'show', '-w', at.long.id, '-o', 'json'));
    const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
    for (const name of STAGES) {
      expect(scheduled.findLast(({ activityType }) => activityType.name === name)).toMatchObject({
        scheduleToCloseTimeout: '30s',
        retryPolicy: { initialInterval: '1s', backoffCoefficient: 1 },
      });
    }
  });

  test('fails after about 30 s, says so once, and can be retried', async ({ expect }) => {
    const task = at.forGood;
    expect(await task.ended()).toMatchObject({ phase: 'FAILED', error: { code: 'workspace_unavailable' } });
    expect(await task.outline()).toEqual(['tool: shell ok', 'error: workspace_unavailable']);
    const waited = secondsBetween((await task.journal('run.started'))[1], (await task.journal('turn.ending'))[0]);
    expect(waited).toSatisfy((seconds) => seconds > 27 && seconds < 45);

    task.restore();
    await client.retry(task.id);
    await until(() => task.watcher.turns[0].phase === 'COMPLETED', 'the retry');
    await task.ended();
    expect(await task.outline()).toEqual(['tool: shell ok', 'text: Done.']);
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test('stops waiting at a cancel', async ({ expect }) => {
    await failingIn(at.cancelled, STAGES[0]);
    await client.cancel(at.cancelled.id);
    expect(await at.cancelled.ended(15_000)).toMatchObject({ phase: 'CANCELLED' });
  });

  test("stops waiting at the turn's deadline", async ({ expect }) => {
    const { error, elapsed_ms } = await at.timed.ended();
    expect(error.code).toBe('limit_seconds');
    expect(elapsed_ms).toBeLessThan(22_000);
  });

  test('does not try again after any other error', async ({ expect }) => {
    const task = at.broken;
    await failingIn(task, STAGES[0]);
    rmSync(task.sessions, { recursive: true });
    writeFileSync(task.sessions, 'not a folder');
    task.restore();
    const { error } = await ended(client, task.id, 20_000);
    expect(error).toMatchObject({ code: 'start_failed', message: expect.stringContaining('ENOTDIR') });
  });

  test('with "resume_only" waits when it is resumed, but fails at once on a first start', async ({ expect }) => {
    const task = at.resumeOnly;
    await outlast(task, 0);
    expect(await task.ended()).toMatchObject({ phase: 'COMPLETED' });

    task.takeWorkspaceAway();
    await client.send(task.id, 'Once more.');
    expect(await ended(client, task.id, 15_000)).toMatchObject({ error: { code: 'workspace_unavailable' } });
    expect((await task.steps()).map(({ kind, attempts = 1 }) => [kind, attempts])).toEqual([
      ['stage', 1],
      ['cleanup', 1],
    ]);
  });

  test('is not failed by a minute without any worker, and that minute is not counted', async ({ expect }) => {
    const task = at.unscheduled;
    const [worker] = deserted.stack.workers;
    await Promise.all([task, at.timedOut].map((waiting) => failingIn(waiting, STAGES[0], deserted.stack)));
    await worker.kill();
    const before = await task.get();
    await sleep(60_000);
    expect(await task.get()).toMatchObject({ phase: 'RESUMING' });
    task.restore();
    await worker.start();
    const after = await task.ended();
    expect(after).toMatchObject({ phase: 'COMPLETED', output: 'Done.' });
    expect(after.elapsed_ms - before.elapsed_ms).toBeLessThan(15_000);

    // Here Temporal's timer ended the retries, not a last attempt. That earns no second 30 s.
    expect(await at.timedOut.ended(20_000)).toMatchObject({ error: { code: 'workspace_unavailable' } });
  }, 120_000);
});
