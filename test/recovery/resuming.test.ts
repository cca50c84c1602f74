import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call, ended, gate, holding, watch } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { HELD_COMMAND, QUICK_COMMAND, type Staged, stage, stalling } from './support.ts';

const world = await sceneStack();
const { stack, model, client } = world;
const [worker] = stack.workers;

test('two crashes in a row, with nothing committed between them, leave one of everything', async () => {
  const { default: sharp } = await import('sharp');
  const picture = await sharp({ create: { width: 8, height: 8, channels: 3, background: 'teal' } })
    .png()
    .toBuffer();
  const read = call('read', { path: 'chart.png' });
  const task = await stage(world, [QUICK_COMMAND, stalling('First'), stalling('Second'), read, 'It is teal.']);
  for (const text of ['First', 'Second']) {
    await task.streaming(text);
    await client.writeFile(task.submitted.workspace.name, 'chart.png', picture);
    await worker.restart();
  }
  expect(await task.ended()).toMatchObject({ output: 'It is teal.', recoveries: 2 });
  expect(await task.outline()).toEqual(['tool: shell ok', 'tool: read ok', 'text: It is teal.']);
  const sent = JSON.stringify(task.requests.at(-1).body);
  expect([sent.split(task.input).length - 1, sent.split('data:image/').length - 1]).toEqual([1, 1]);
  expect(task.file('runs.log')).toBe('ran\n');
});

describe('a task that is RESUMING', () => {
  const at: Record<string, Staged & { restore(): void }> = {};
  const retried = gate();

  // Without their workspaces they stay so.
  beforeAll(async () => {
    const staging = ['watched', 'cancelled', 'rewound', 'deleted'].map(async (name) => {
      const answer = holding(
        'All ',
        retried.opened.then(() => 'done.'),
      );
      const task = await stage(world, [{ text: 'On it.', ...HELD_COMMAND }, { status: 500 }, answer]);
      await task.printed('before\n');
      at[name] = { ...task, restore: task.takeWorkspaceAway() };
    });
    await Promise.all(staging);
    await worker.restart();
    await Promise.all(Object.values(at).map((task) => task.reaches('RESUMING')));
  });

  test('is active, shows signs of life and refuses a plain message', async () => {
    const { id, last_activity_at } = await at.watched.get();
    expect((await client.list({ active: true })).data.map((task) => task.id)).toContain(id);
    await until(async () => (await at.watched.get()).last_activity_at > last_activity_at, 'a sign of life');
    expect(await stack.request('POST', `/v1/tasks/${id}/messages`, { input: 'Hello?' })).toMatchObject({
      status: 409,
      body: { error: { message: expect.stringMatching(/RESUMING.*queue.*\/steer/) } },
    });
  });

  test('gives a new client its committed prefix, which stays through a provider retry', async () => {
    const task = at.watched;
    const late = watch(client, task.id);
    const prefix = [{ text: 'On it.' }, { name: 'shell' }];
    expect(await until(() => late.events[0], 'a snapshot')).toMatchObject({
      task: { phase: 'RESUMING' },
      resume_turn: { id: task.submitted.turn, run: 2, prefix },
    });
    task.restore();
    await task.go();
    await task.streaming('All ');
    expect(await task.journal('model.failed')).toHaveLength(1);
    expect((await client.turns(task.id)).resume_turn).toMatchObject({ prefix });
    retried.open();
    await task.ended();
    expect(await task.outline()).toEqual(['text: On it.', 'tool: shell ok', 'text: All done.']);
    await expect.poll(() => late.turns, { timeout: 30_000 }).toEqual(task.watcher.turns);
  });

  test('can be cancelled, which kills its jobs', async () => {
    const task = at.cancelled;
    expect(task.processes()).not.toEqual([]);
    await client.cancel(task.id);
    expect(await task.ended()).toMatchObject({ phase: 'CANCELLED' });
    expect(await task.outline()).toEqual(['text: On it.', 'tool: shell cancelled']);
  });

  test('can be rewound, and what was dropped does not come back', async () => {
    const task = at.rewound;
    task.restore();
    await client.rewind(task.id);
    const next = model.add('A fresh start.');
    await client.send(task.id, next.input);
    expect(await ended(client, task.id)).toMatchObject({ output: 'A fresh start.' });
    expect((await client.turns(task.id)).data).toMatchObject([{ parts: [{ text: 'A fresh start.' }] }]);
    expect(JSON.stringify(next.requests[0].body)).not.toContain('On it.');
    await task.leavesNothing();
  });

  test('can be deleted, and leaves no process or folder', async () => {
    const task = at.deleted;
    task.restore();
    await client.delete(task.id);
    await task.leavesNothing();
    await until(() => ![task.folder, dirname(task.sessions)].some(existsSync), 'its folders to go');
    expect((await stack.request('GET', `/v1/tasks/${task.id}`)).status).toBe(404);
  });
});
