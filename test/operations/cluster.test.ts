// Two API processes and three workers on servers with none of our tuning.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { assets } from '../../src/runtime/assets.ts';
import { reservePort } from '../../src/stack/ports.ts';
import { sceneStack } from '../support/scene-stack.ts';
import { query } from '../support/shared-servers.ts';
import { call, clientOf, ended, gate, holding, partWhere, pendingDecision, UNTIL_GO, watch } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { holdfastAttributes, temporalClient } from './temporal.ts';

const { stack, model, client } = await sceneStack({
  stockTemporal: true,
  apis: 2,
  workers: 3,
  env: { HOLDFAST_SWEEP_SECONDS: '1' },
});
const temporal = temporalClient(stack.temporalAddress, stack.temporalNamespace);

/** Gives each connection to the next API process in turn. */
async function startBalancer() {
  let connections = 0;
  const server = createServer((socket) => {
    const { port } = new URL(stack.apis[connections++ % stack.apis.length].url);
    const api = connect(Number(port), '127.0.0.1').on('error', () => socket.destroy());
    socket.on('error', () => api.destroy());
    socket.pipe(api).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return clientOf({ url: `http://127.0.0.1:${server.address().port}`, apiKey: stack.apiKey });
}

test('five processes that start together on an empty database apply each migration once', async () => {
  const applied = await query(stack.databaseUrl, 'select name from migrations order by id');
  expect(applied.map(({ name }) => `${name}.sql`)).toEqual(readdirSync(assets.migrations).sort());
});

test("a worker that waits on its peer does not keep Postgres from reclaiming tasks' old row versions", async () => {
  const WAIT_THAT_HAS_MOVED_ON = `select from pg_stat_activity, unnest($1::timestamptz[], $2::xid[]) as write (at, xid)
    where datname = current_database() and query like '%await_unlock(%' and pid <> pg_backend_pid()
      and query_start < at and age(backend_xmin) < age(xid)`;
  const writes = [];
  const waits = await until(async () => {
    writes.push(...(await query(stack.databaseUrl, 'select now() as at, pg_current_xact_id()::xid as xid')));
    const values = [writes.map(({ at }) => at), writes.map(({ xid }) => xid)];
    const rows = await query(stack.databaseUrl, WAIT_THAT_HAS_MOVED_ON, values);
    return rows.length > 0 && rows;
  }, 'a wait that began before a write and no longer holds it back');
  expect(waits).not.toHaveLength(0);
});

test('a rolling restart loses nothing, repeats nothing and breaks no stream', async () => {
  const balanced = await startBalancer();
  const finish = gate();
  const rest = finish.opened.then(() => 'the end.');
  const answer = () => holding('This is ', rest);
  const command = call('shell', { command: `echo ran >> log; echo started; ${UNTIL_GO}` });
  const commanding = await Promise.all([1, 2, 3].map(() => client.submit({ input: model.add(command, answer).input })));
  const talking = await Promise.all([1, 2, 3].map(() => client.submit({ input: model.add(answer).input })));
  const tasks = [...commanding, ...talking];
  const watchers = tasks.map(({ id }) => watch(balanced, id));
  onTestFinished(() => watchers.forEach(({ stop }) => void stop()));
  for (const { id } of commanding) await partWhere(client, id, ({ output }) => output);
  for (const { id } of talking) await partWhere(client, id, ({ text }) => text);

  async function roll(roles) {
    for (const role of roles) {
      await role.restart('SIGTERM');
      tasks.push(await balanced.submit({ input: model.add('This is the end.').input }));
    }
  }
  await Promise.all([roll(stack.apis), roll(stack.workers)]);

  for (const { workspace } of commanding) await stack.request('PUT', `/v1/workspaces/${workspace.name}/files/go`, '');
  finish.open();
  const results = await Promise.all(tasks.map(({ id }) => ended(client, id)));
  expect(results.map(({ output }) => output)).toEqual(Array(11).fill('This is the end.'));
  expect(results.slice(0, 6).filter(({ recoveries }) => recoveries === 0)).toEqual([]);
  for (const { workspace } of commanding) expect(readFileSync(join(workspace.path, 'log'), 'utf8')).toBe('ran\n');
  for (const [index, watcher] of watchers.entries()) {
    await until(() => watcher.turns[0].phase === 'COMPLETED', 'the stream to catch up');
    expect(watcher.turns).toEqual((await client.turns(tasks[index].id)).data);
    const seqs = watcher.events.flatMap(({ seq }) => seq ?? []);
    expect(seqs).toEqual([...new Set(seqs)].sort((a, b) => a - b));
  }
  expect((await stack.request('GET', '/v1/workers')).body.data).toHaveLength(3);
});

test('signals sent by hand decide, steer and cancel, in a namespace without search attributes', async () => {
  const { input } = model.add(
    call('shell', { command: 'true' }),
    () => holding('Before'),
    () => holding('After'),
  );
  const { id } = await client.submit({ input, permissions: { shell: 'ask' } });
  const decision = await pendingDecision(client, id);
  expect(await holdfastAttributes(temporal, id)).toEqual({});

  const workflow = temporal.workflow.getHandle(id);
  await workflow.signal('decision', { id: decision.id, approve: true });
  await partWhere(client, id, ({ text }) => text === 'Before');
  await workflow.signal('steer', { id: 'by-hand', input: 'Otherwise.' });
  await partWhere(client, id, ({ text }) => text === 'After');
  await workflow.signal('cancel');
  expect(await ended(client, id)).toMatchObject({ phase: 'CANCELLED' });
});

test('without retention_days, old tasks stay', async () => {
  const { id } = await ended(client, (await client.submit({ input: 'Hello' })).id);
  await query(stack.databaseUrl, 'update tasks set last_activity_at = 0 where id = $1', [id]);
  const sweeps = new Set();
  await until(async () => {
    const [lease] = await query(stack.databaseUrl, "select expires_at::text from leases where name = 'sweep'");
    return sweeps.add(lease.expires_at).size > 2;
  }, 'a whole sweep');
  expect(await client.get(id)).toMatchObject({ id });
});

test('a worker is alive but not ready while Temporal is away', async () => {
  const { port, release } = await reservePort();
  onTestFinished(release);
  await stack.startWorker({ HOLDFAST_WORKER_PORT: String(port) });
  const probe = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status;
  expect(await probe('/readyz')).toBe(200);
  await stack.temporal.kill();
  expect([await probe('/healthz'), await probe('/readyz')]).toEqual([200, 503]);
});
