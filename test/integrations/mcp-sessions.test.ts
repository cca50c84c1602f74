// One worker's session with one server, through that server's faults.
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { exposedName } from '../../src/tools/mcp/names.ts';
import { McpServer } from '../../src/tools/mcp/server.ts';
import { httpEverything, SLOW, stdioEverything } from '../support/mcp.ts';
import { reply, silence, startReceiver } from '../support/receiver.ts';
import { makeScratch, processesIn, removeScratch } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const DEFAULTS = { args: [], env: {}, headers: {}, read_only: false, timeout_s: 60 };
const reference = (variable: string) => `\${${variable}}`;

function connect(config) {
  const server = new McpServer('it', { ...DEFAULTS, ...config }, pino({ level: 'silent' }));
  onTestFinished(() => server.close());
  const call = (tool: string, args = {}) => server.call(`mcp__it__${tool}`, args, new AbortController().signal);
  return { server, call, echo: () => call('echo', { message: 'Hello' }) };
}

function localServer() {
  const folder = makeScratch('mcp');
  onTestFinished(() => removeScratch(folder));
  return { ...stdioEverything(folder), folder };
}

async function remoteServer() {
  const remote = await httpEverything();
  onTestFinished(remote.close);
  return remote;
}

const ECHOED = { status: 'ok', output: 'Echo: Hello' };
const outcome = (status: string, words: RegExp) => ({ status, output: expect.stringMatching(words) });

test('a stdio server gets only the variables that it is given, and is started again when it dies', async () => {
  vi.stubEnv('SHOP_NAME', 'for the server');
  vi.stubEnv('OTHER_TOKEN', 'for the worker');
  const local = localServer();
  const { call, echo } = connect({ ...local.config, env: { NAME: reference('SHOP_NAME') } });
  const variables = JSON.parse((await call('get-env')).output);
  expect(variables.NAME).toBe('for the server');
  expect(variables).not.toHaveProperty('OTHER_TOKEN');

  const result = call(SLOW, { duration: 600 });
  await until(() => local.calls().length === 2, 'the call to arrive');
  process.kill(local.pid(), 'SIGKILL');
  expect(await result).toMatchObject(outcome('unknown', /"it" failed during the call: it was killed by SIGKILL/));
  expect(await echo()).toMatchObject(ECHOED);
  expect(local.calls().map(({ name }) => name)).toEqual(['get-env', SLOW, 'echo']);
});

test('a stdio server that is frozen times out, and is ended', async () => {
  const local = localServer();
  const { server, echo } = connect({ ...local.config, timeout_s: 0.2 });
  await until(async () => (await server.list()).length > 0, 'the server to start');
  const frozen = local.pid();
  process.kill(frozen, 'SIGSTOP');
  expect(await echo()).toMatchObject(outcome('unknown', /no answer came within 0.2 s/));
  await until(() => !processesIn(local.folder).includes(frozen), 'the frozen server to be ended');
});

test('an HTTP server keeps one session, and one that has forgotten it gets the call once in a new one', async () => {
  const remote = await remoteServer();
  const { echo } = connect({ url: remote.url });
  const sessions = () => remote.requests.filter(({ body }) => body?.method === 'initialize').length;
  expect([await echo(), await echo()]).toMatchObject([ECHOED, ECHOED]);
  expect(sessions()).toBe(1);
  remote.forgetSessions();
  expect(await echo()).toMatchObject(ECHOED);
  expect([sessions(), remote.calls().length]).toEqual([2, 3]);
});

test('an HTTP server that goes away leaves its call in doubt, later calls unsent, and its tools listed', async () => {
  const remote = await remoteServer();
  const { server, call, echo } = connect({ url: remote.url });
  const result = call(SLOW, { duration: 600 });
  await until(() => remote.calls().length === 1, 'the call to arrive');
  remote.close();
  expect(await result).toMatchObject(outcome('unknown', /may or may not have taken effect/));
  expect(await echo()).toMatchObject(outcome('error', /was not made.*ECONNREFUSED/));
  expect((await server.list()).map(({ name }) => name)).toContain('mcp__it__echo');
});

test('a server that never starts costs a call its timeout', async () => {
  const receiver = await startReceiver(silence);
  onTestFinished(receiver.close);
  const { echo } = connect({ url: receiver.url, timeout_s: 0.1 });
  expect(await echo()).toMatchObject(outcome('error', /was not made.*did not start within 0.1 s/));
});

test('a stdio server that waits for something at its start is quoted, without its secret', async () => {
  vi.stubEnv('SHOP_TOKEN', 'open-sesame');
  const args = ['-c', 'echo "$TOKEN has expired: sign in" >&2; read request; read never'];
  const { echo } = connect({ command: 'sh', args, env: { TOKEN: reference('SHOP_TOKEN') }, timeout_s: 0.1 });
  await until(async () => (await echo()).output.includes('after writing'), 'the server to say what it waits for');
  expect(await echo()).toMatchObject(
    outcome('error', /did not start within 0.1 s, after writing: \[secret\] has expired: sign in$/),
  );
});

test('a long quote of a stdio server does not begin inside its secret', async () => {
  vi.stubEnv('SHOP_TOKEN', 'sesame'.repeat(100));
  const args = ['-c', 'echo "$TOKEN or $TOKEN" >&2; read request; exit 3'];
  const { echo } = connect({ command: 'sh', args, env: { TOKEN: reference('SHOP_TOKEN') } });
  expect(await echo()).toMatchObject(outcome('error', /exited with code 3, after writing: or \[secret\]$/));
});

test("a refusal is reported without the header's secret", async () => {
  vi.stubEnv('SHOP_TOKEN', 'sesame');
  const receiver = await startReceiver(reply(401, 'sesame has expired'));
  const { echo } = connect({ url: receiver.url, headers: { Authorization: `Bearer ${reference('SHOP_TOKEN')}` } });
  expect(await echo()).toMatchObject(outcome('error', /HTTP 401.*\[secret\] has expired/));
  expect(receiver.requests[0].headers.authorization).toBe('Bearer sesame');
});

test("a result shows none of the server's credentials, and all of its other settings", async () => {
  vi.stubEnv('SHOP_TOKEN', 'open-sesame');
  vi.stubEnv('SHOP_FOLDER', '/srv/shop/files');
  const env = {
    SHOP: reference('SHOP_TOKEN'),
    API_KEY: 'written-out',
    DATABASE: 'postgres://shop:correct-horse@db/shop',
    FOLDER: reference('SHOP_FOLDER'),
    USE_AUTH: 'true',
  };
  const { output } = await connect({ ...localServer().config, env }).call('get-env');
  expect(JSON.parse(output)).toMatchObject({
    SHOP: '[secret]',
    API_KEY: '[secret]',
    DATABASE: 'postgres://shop:[secret]@db/shop',
    FOLDER: '/srv/shop/files',
    USE_AUTH: 'true',
  });
});

test('a variable that is not set is named', () => {
  expect(() => connect({ command: 'true', env: { TOKEN: reference('UNSET_TOKEN') } })).toThrow(
    'mcp_servers.it refers to UNSET_TOKEN, which is not set',
  );
});

test('names that providers would refuse are changed, and stay apart', () => {
  const tools = ['a_b', 'a.b', 'a/b', `${'x'.repeat(70)}1`, `${'x'.repeat(70)}2`];
  const names = tools.map((tool) => exposedName('it', tool));
  expect(names[0]).toBe('mcp__it__a_b');
  expect(new Set(names.filter((name) => /^[\w-]{1,64}$/.test(name))).size).toBe(tools.length);
});
