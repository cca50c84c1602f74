import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { reservePort } from '../../src/stack/ports.ts';
import { FILESYSTEM, httpEverything, SLOW, stdioEverything } from '../support/mcp.ts';
import { makeScratch, processesIn, removeScratch } from '../support/scratch.ts';
import { startStack } from '../support/stack.ts';
import { call, clientOf, ended, pendingDecision, scenes, together, toolParts } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const folder = makeScratch('mcp');
const local = stdioEverything(folder);
const [remote, unused] = await Promise.all([httpEverything(), reservePort()]);
const model = scenes();
const stack = await startStack({
  script: model.script,
  config: {
    mcp_servers: {
      files: { command: process.execPath, args: [FILESYSTEM, folder], read_only: ['read_text_file'] },
      local: { ...local.config, read_only: ['echo', 'get-sum', 'get-tiny-image'] },
      remote: { url: remote.url, read_only: true },
      refusing: { url: `http://127.0.0.1:${unused.port}/mcp` },
      missing: { command: join(folder, 'no-such-mcp-server') },
    },
  },
});
const client = clientOf(stack);
afterAll(async () => {
  await stack.stop();
  remote.close();
  await Promise.all([removeScratch(folder), unused.release()]);
});
await until(() => stack.logs.filter((line) => line.includes('MCP server is connected')).length === 3, 'the servers');

async function start(reply, permissions = {}) {
  const { input, requests } = model.add(reply, 'Done.');
  return { ...(await client.submit({ input, workspace: false, permissions })), requests };
}

async function resultsOf({ id }) {
  expect((await ended(client, id)).phase).toBe('COMPLETED');
  return toolParts(client, id);
}

test.concurrent.for(['local', 'remote'])('text and images from the %s server reach the model', async (server) => {
  const task = await start(
    together(call(`mcp__${server}__echo`, { message: 'é €' }), call(`mcp__${server}__get-tiny-image`)),
  );
  expect(await resultsOf(task)).toMatchObject([
    { status: 'ok', output: 'Echo: é €' },
    { status: 'ok', output: expect.stringContaining('[Image 1]'), images: [expect.anything()] },
  ]);
  expect(JSON.stringify(task.requests[1].body.messages)).toMatch(/Echo: é €.*data:image\/png;base64,/);
});

test.concurrent("a tool's error and wrong arguments are results, and the turn goes on", async () => {
  const read = (name: string) => call('mcp__files__read_text_file', { path: join(folder, name) });
  writeFileSync(join(folder, 'notes.txt'), 'Buy milk.');
  const task = await start(together(read('notes.txt'), read('absent.txt'), call('mcp__local__get-sum', { a: 'one' })));
  expect(await resultsOf(task)).toMatchObject([
    { status: 'ok', output: 'Buy milk.' },
    { status: 'error', output: expect.stringContaining('ENOENT') },
    { status: 'error', output: expect.stringContaining('The arguments are not valid') },
  ]);
  expect(local.calls().map(({ name }) => name)).not.toContain('get-sum');
});

test.concurrent('a tool that is not marked read-only waits for approval', async () => {
  const path = join(folder, 'approved.txt');
  const task = await start(call('mcp__files__write_file', { path, content: 'Yes.' }));
  const decision = await pendingDecision(client, task.id);
  expect(decision).toMatchObject({ kind: 'approval', name: 'mcp__files__write_file' });
  expect(existsSync(path)).toBe(false);
  await client.decide(task.id, decision.id, { approve: true });
  expect(await resultsOf(task)).toMatchObject([{ status: 'ok' }]);
  expect(readFileSync(path, 'utf8')).toBe('Yes.');
});

test.concurrent("a server's own read-only hint spares no approval", async () => {
  const task = await start(call('mcp__files__list_directory', { path: folder }));
  await client.decide(task.id, (await pendingDecision(client, task.id)).id, { approve: false });
  expect(await resultsOf(task)).toMatchObject([{ status: 'denied' }]);
});

test.concurrent('servers that cannot be reached are logged, and tasks run without them', async () => {
  const task = await start('Done.');
  expect(await ended(client, task.id)).toMatchObject({ phase: 'COMPLETED', recoveries: 0 });
  const servers = task.requests[0].tools.flatMap((name) => name.split('__')[1] ?? []);
  expect([...new Set(servers)]).toEqual(['files', 'local', 'remote']);
  expect(stack.logs.join('\n')).toMatch(/"refusing".*ECONNREFUSED/);
  expect(stack.logs.join('\n')).toMatch(/"missing".*no-such-mcp-server.*not found/);
});

test.concurrent('a call that hangs holds up no other task, and a cancel reaches its server', async () => {
  const hanging = await start(call(`mcp__remote__${SLOW}`, { duration: 600 }));
  await until(() => remote.calls().some(({ name }) => name === SLOW), 'the call to arrive');
  const other = await start(call('mcp__remote__echo', { message: 'Still here' }));
  expect(await resultsOf(other)).toMatchObject([{ status: 'ok' }]);

  await client.cancel(hanging.id);
  expect((await ended(client, hanging.id)).phase).toBe('CANCELLED');
  await until(() => remote.requests.some(({ body }) => body?.method === 'notifications/cancelled'), 'the cancel');
});

test("a server's new tool goes to new tasks, and an older task keeps its list", async () => {
  const older = await start('Done.');
  await ended(client, older.id);
  remote.addTool('newcomer');
  await until(async () => {
    const task = await start('Done.');
    await ended(client, task.id);
    return task.requests[0].tools.includes('mcp__remote__newcomer');
  }, 'a task with the new tool');

  await client.send(older.id, 'And again.');
  await until(() => older.requests[1], 'the second turn');
  expect(older.requests[1].body.tools).toEqual(older.requests[0].body.tools);
});

test('after a crash only the read-only call runs again, with the same tools, and no server is orphaned', async () => {
  const slowCalls = (server) => server.calls().filter((made) => made.arguments.steps === 1).length;
  const first = processesIn(folder);
  expect(first).toContain(local.pid());
  const tasks = await Promise.all([
    start(call(`mcp__local__${SLOW}`, { duration: 600, steps: 1 }), { '*': 'allow' }),
    start(call(`mcp__remote__${SLOW}`, { duration: 600, steps: 1 })),
  ]);
  await until(() => slowCalls(local) === 1 && slowCalls(remote) === 1, 'both calls to arrive');
  await stack.workers[0].restart('SIGKILL');

  expect(await resultsOf(tasks[0])).toMatchObject([{ status: 'unknown' }]);
  expect(tasks[0].requests[1].body.tools).toEqual(tasks[0].requests[0].body.tools);
  await until(() => slowCalls(remote) === 2, 'the read-only call to be repeated');
  expect(slowCalls(local)).toBe(1);
  await until(() => !processesIn(folder).some((pid) => first.includes(pid)), "the dead worker's servers to end");
});
