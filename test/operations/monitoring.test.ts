import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { reservePort } from '../../src/stack/ports.ts';
import { sceneStack } from '../support/scene-stack.ts';
import { query } from '../support/shared-servers.ts';
import { call, ended, holding, partWhere, pendingDecision } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const SECRET = 'sk-not-for-logs';
const DAY_MS = 24 * 3600_000;

const { stack, model, client } = await sceneStack({
  env: { OPENAI_API_KEY: SECRET, HOLDFAST_SWEEP_SECONDS: '0.2' },
  config: { retention_days: 2 },
});

const submit = async (request) => (await stack.request('POST', '/v1/tasks', request)).body.id;

async function scrape() {
  const { body } = await stack.request('GET', '/metrics');
  return Object.fromEntries([...body.matchAll(/^holdfast_(\S+) (\S+)$/gm)].map(([, name, n]) => [name, Number(n)]));
}

test('one scrape and the logs tell of a turn whose first worker was killed', async () => {
  const { input } = model.add(
    { ...call('shell', { command: `echo ${SECRET}` }), usage: { input: 100, output: 10 } },
    () => holding('Half'),
    { text: 'Whole.', usage: { input: 20, output: 2 } },
  );
  const id = await submit({ input, permissions: { shell: 'ask' } });
  const decision = await pendingDecision(client, id);
  expect(await scrape()).toMatchObject({ 'tasks{phase="WAITING_APPROVAL"}': 1, recoveries_total: 0, workers: 1 });
  await stack.request('POST', `/v1/tasks/${id}/decisions/${decision.id}`, { approve: true });
  await partWhere(client, id, ({ text }) => text === 'Half');
  await until(async () => (await scrape())['step_seconds_count{kind="tool"}'], 'the first counts');

  await stack.workers[0].kill();
  const deadAt = Date.now();
  const { port, release } = await reservePort();
  onTestFinished(release);
  await stack.startWorker({ HOLDFAST_WORKER_PORT: String(port) });
  await until(async () => (await scrape())['turns_total{outcome="COMPLETED"}'], 'the last counts');
  const metrics = await scrape();
  expect(metrics).toMatchObject({
    'tasks{phase="COMPLETED"}': 1,
    'tasks{phase="WAITING_APPROVAL"}': 0,
    'tokens_total{model="scripted",direction="input"}': 120,
    'tokens_total{model="scripted",direction="output"}': 12,
    'step_seconds_count{kind="model"}': 2,
    'step_seconds_bucket{le="+Inf",kind="tool"}': 1,
    recoveries_total: 1,
    recovery_seconds_count: 1,
  });
  const { data: journal } = (await stack.request('GET', `/v1/tasks/${id}/journal`)).body;
  const readyAt = Date.parse(journal.findLast(({ type }) => type === 'run.ready').at);
  const lastWriteAt = Date.parse(journal.filter(({ type }) => type === 'model.started')[1].at);
  expect(metrics.recovery_seconds_sum).toBeGreaterThanOrEqual((readyAt - deadAt) / 1000);
  expect(metrics.recovery_seconds_sum).toBeLessThanOrEqual((readyAt - lastWriteAt) / 1000);
  const bounds = Object.keys(metrics).flatMap((name) => /^recovery_seconds_bucket\{le="([\d.]+)/.exec(name)?.[1] ?? []);
  expect(bounds.map(Number)).toEqual([0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 120, 600]);

  const lines = stack.logs.map((line) => JSON.parse(line.slice(line.indexOf(' '))));
  const story = lines.filter(({ task, level }) => task === id && level === 'info').map(({ msg }) => msg);
  expect(story).toEqual(['turn started', 'turn waiting', 'turn recovered', 'turn ended']);
  for (const secret of [SECRET, stack.apiKey, stack.signingSecret, new URL(stack.databaseUrl).password]) {
    expect(stack.logs.join()).not.toContain(secret);
  }

  const probe = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status;
  expect(await Promise.all(['/healthz', '/readyz', '/v1/tasks'].map(probe))).toEqual([200, 200, 404]);
});

test('metrics need the key, and are not for an owner', async () => {
  expect((await fetch(`${stack.url}/metrics`)).status).toBe(401);
  expect((await stack.request('GET', '/metrics', undefined, { 'Holdfast-Owner': 'ann' })).status).toBe(403);
});

test('retention removes the tasks that ended long ago, and no other', async () => {
  const question = model.add(call('ask_user', { questions: [{ text: 'Well?' }] }));
  const [old, recent, waiting] = await Promise.all(['Old', 'Recent', question.input].map((input) => submit({ input })));
  await Promise.all([ended(client, old), ended(client, recent), pendingDecision(client, waiting)]);
  const { workspace } = await client.get(old);
  const age = (id, days) =>
    query(stack.databaseUrl, 'update tasks set last_activity_at = $2 where id = $1', [id, Date.now() - days * DAY_MS]);
  await age(recent, 1);
  await age(waiting, 3);
  await age(old, 3);
  const status = async (id) => (await stack.request('GET', `/v1/tasks/${id}`)).status;
  await until(async () => (await status(old)) === 404 && !existsSync(workspace.path), 'the old task to go');
  expect([await status(recent), await status(waiting)]).toEqual([200, 200]);
});
