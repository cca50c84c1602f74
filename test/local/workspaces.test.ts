import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { afterAll, describe, expect, test } from 'vitest';
import { userMachine } from '../support/cli.ts';
import { query } from '../support/shared-servers.ts';
import { startStack } from '../support/stack.ts';
import { call, clientOf, ended, gate, lastTurn, partWhere, pendingDecision, scenes } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const { script, add } = scenes();
const stack = await startStack({ script, config: { secrets: { TOKEN: { env: 'THE_TOKEN' } } } });
const client = clientOf(stack);
const machines = [];
afterAll(() => Promise.all([stack.stop(), ...machines.map((machine) => machine.remove())]));

/** Counts its runs, and goes on until the test makes the file `go`. */
const SLOW = call('shell', { command: 'echo x >> runs; echo begun; until [ -e go ]; do sleep 0.1; done; echo ended' });

function localWorkspace(name) {
  const user = userMachine(stack);
  machines.push(user);
  const folder = user.newFolder();
  return {
    user,
    folder,
    read: (file) => readFileSync(join(folder, file), 'utf8'),
    write: (file, content = '') => writeFileSync(join(folder, file), content),
    submit: async (input, as = client) => (await as.submit({ input, workspace: { name, mode: 'local' } })).id,
    async connect({ state = 'serving', ...options } = {}) {
      const connection = user.start(['connect', folder, '--workspace', name, '--json'], options);
      await connection.prints(state);
      return connection;
    },
    /** The environment of a client whose bubblewrap does not work. */
    withoutSandbox() {
      const bin = user.newFolder();
      writeFileSync(join(bin, 'bwrap'), '#!/bin/sh\necho not permitted >&2; exit 1', { mode: 0o755 });
      return { PATH: `${bin}:${process.env.PATH}` };
    },
    /** The folders of turns that are not cleaned up. */
    sessions() {
      const tasks = join(user.dataDir, 'tasks');
      return readdirSync(tasks).flatMap((task) => readdirSync(join(tasks, task, 'sessions')));
    },
  };
}

const begun = (id) => partWhere(client, id, ({ output }) => output?.includes('begun'));
const calls = async (id) => (await lastTurn(client, id)).parts.filter(({ type }) => type === 'tool');
const once = (opening, reply) => () => opening.opened.then(() => reply);
const relayed = async (text) =>
  (await query(stack.databaseUrl, 'select answer from relayed_calls where strpos(call::text, $1) > 0', [text]))[0];

async function expectOneWholeRun(workspace, id) {
  workspace.write('go');
  expect(await ended(client, id)).toMatchObject({ phase: 'COMPLETED' });
  expect(await calls(id)).toMatchObject([{ status: 'ok', output: 'begun\nended\n' }]);
  expect(workspace.read('runs')).toBe('x\n');
}

describe.concurrent('with a healthy stack', () => {
  test('a call with no client is not run, then or later, and the model keeps what it was told', async () => {
    const workspace = localWorkspace('away');
    workspace.write('AGENTS.md', 'Use tabs.');
    const back = gate();
    const touch = (file) => call('shell', { command: `touch ${file}` });
    const { input, requests } = add('Hello.', touch('never'), once(back, touch('later')), 'Done.');
    const connection = await workspace.connect();
    const id = await workspace.submit(input);
    await ended(client, id);
    await connection.stop();

    await client.send(id, 'Again');
    await partWhere(client, id, ({ status, output }) => status === 'error' && output.startsWith('Not run'));
    await workspace.connect();
    back.open();

    expect(await ended(client, id)).toMatchObject({ phase: 'COMPLETED' });
    expect(readdirSync(workspace.folder)).toEqual(['AGENTS.md', 'later']);
    const [first, second] = requests.map(({ body }) => body.messages.map(({ content }) => content));
    expect(first[0]).toContain('Use tabs.');
    expect(second).toEqual([...first, 'Hello.', 'Again']);
  });

  test("a client's answer of the wrong shape is refused by name, and the call stays open", async () => {
    const relay = (path, body) =>
      stack.request('POST', `/v1/workspaces/by-hand/relay/${path}`, { client: 'own', ...body });
    const sandbox = { mode: 'external' };
    const poll = () => relay('poll', { folder: { id: 'one', label: 'A folder' }, sandbox, working: [] });
    async function claim(method) {
      const { key } = await until(
        async () => (await poll()).body.calls.find(({ call }) => call.method === method),
        `a call to ${method}`,
      );
      await relay(`calls/${key}`, { type: 'claim' });
      return (value) => relay(`calls/${key}`, { type: 'answer', answer: { value } });
    }
    await poll();
    const { id } = await client.submit({
      input: add(call('list'), 'Done.').input,
      workspace: { name: 'by-hand', mode: 'local' },
    });
    await (await claim('describe'))({ sandbox });

    const answer = await claim('run');
    const page = { media_type: 'text/html', width: 1, height: 1, base64: '' };
    for (const [field, wrong] of Object.entries({ status: 'fine', output: 7, images: [page] })) {
      expect(await answer({ status: 'ok', output: '', [field]: wrong })).toMatchObject({
        status: 400,
        body: { error: { message: expect.stringContaining(`answer.value.${field}`) } },
      });
    }
    await answer({ status: 'ok', output: 'a.txt' });
    await (await claim('close'))(undefined);
    expect(await ended(client, id)).toMatchObject({ phase: 'COMPLETED', recoveries: 0 });
    expect(await calls(id)).toMatchObject([{ status: 'ok', output: 'a.txt' }]);
  });

  test('a command whose client stays away is unknown, and can be waited for afterwards', async () => {
    const workspace = localWorkspace('lost');
    const back = gate();
    const wait = ({ results }) => once(back, call('job', { id: /job_\w+/.exec(results[0])[0], action: 'wait' }))();
    const connection = await workspace.connect();
    const id = await workspace.submit(add(SLOW, wait, 'Done.').input);
    await begun(id);
    await connection.stop();

    await partWhere(client, id, ({ status }) => status === 'unknown');
    await workspace.connect();
    workspace.write('go');
    back.open();
    await ended(client, id);
    expect((await calls(id))[1]).toMatchObject({ status: 'ok', output: expect.stringContaining('begun\nended') });
    expect(workspace.read('runs')).toBe('x\n');
  });

  test('run --dir works in the folder, later commands serve it again, and delete leaves it alone', async () => {
    const { user, folder, read, write } = localWorkspace();
    write('a.txt', 'old\r\n');
    const { input } = add(
      call('edit', { path: 'a.txt', old_text: 'old', new_text: 'new' }),
      'Edited.',
      call('shell', { command: 'cat a.txt; printf "\\0é"' }),
      ({ results }) => JSON.stringify(results),
    );
    expect(await user.run(['run', '--dir', '.', '--id', 'dir', input], { cwd: folder })).toMatchObject({ code: 0 });
    expect((await user.run(['send', 'dir', 'Look'])).stdout).toMatch(/new\\r\\n.+é/);
    expect((await user.run(['diff', 'dir'])).stdout).toContain('-old\r\n+new\r\n');
    await expect(client.diff('dir')).rejects.toMatchObject({ code: 'workspace_not_connected' });

    await user.run(['delete', 'dir']);
    expect(readdirSync(join(user.dataDir, 'tasks'))).toEqual([]);
    expect([readdirSync(folder), read('a.txt')]).toEqual([['a.txt'], 'new\r\n']);
  });

  test('a client that stands by attaches to the command of one that is killed', async () => {
    const workspace = localWorkspace('standby');
    const first = await workspace.connect();
    const second = await workspace.connect({ state: 'standing_by' });
    const id = await workspace.submit(add(SLOW, 'Done.').input);
    await begun(id);
    await first.stop();
    await second.prints('serving');
    await expectOneWholeRun(workspace, id);
  });

  test('a cancel and a delete with no client are carried out when one returns', async () => {
    const workspace = localWorkspace('cleanup');
    const connection = await workspace.connect();
    const ids = [await workspace.submit(add(SLOW).input), await workspace.submit(add(SLOW).input)];
    await Promise.all(ids.map(begun));
    await connection.stop();

    await Promise.all([client.cancel(ids[0]), client.delete(ids[1])]);
    expect(await ended(client, ids[0])).toMatchObject({ phase: 'CANCELLED' });
    expect(await calls(ids[0])).toMatchObject([{ status: 'unknown' }]);
    expect(workspace.sessions()).toHaveLength(2);

    await workspace.connect();
    await until(() => workspace.sessions().length === 0, 'both turns to be cleaned up');
    await until(() => readdirSync(join(workspace.user.dataDir, 'tasks')).length === 1, 'the task to be removed');
    expect(workspace.read('runs')).toBe('x\nx\n');
  });

  test('a name stands for one folder of one owner, and secrets are refused', async () => {
    const [mine, other] = [localWorkspace('shared'), localWorkspace('shared')];
    await mine.connect();
    const refused = await other.user.run(['connect', other.folder, '--workspace', 'shared']);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(mine.folder) });

    await other.connect({ env: { HOLDFAST_OWNER: 'ada' } });
    const write = add(call('write', { path: 'hers', content: '' }), 'Done.');
    await ended(client, await other.submit(write.input, client.as('ada')));
    expect([readdirSync(mine.folder), readdirSync(other.folder)]).toEqual([[], ['hers']]);

    const withSecret = { input: 'x', secrets: ['TOKEN'], workspace: { name: 'shared', mode: 'local' } };
    await expect(client.submit(withSecret)).rejects.toThrow(/secrets: .*local workspace/);
  });

  test('a command permitted under a sandbox is not run by a client without one, until it is approved', async () => {
    const workspace = localWorkspace('weaker');
    const frozen = gate();
    const touch = call('shell', { command: 'touch made' });
    const { input, requests } = add(once(frozen, touch), touch, 'Done.');
    const sandboxed = await workspace.connect();
    await workspace.connect({ state: 'standing_by', env: workspace.withoutSandbox() });
    const id = await workspace.submit(input);
    await until(() => requests.length === 1, 'the model to be called');
    sandboxed.signal('SIGSTOP');
    frozen.open();
    await partWhere(client, id, ({ type, status }) => type === 'tool' && status !== 'pending');

    const decision = await pendingDecision(client, id);
    // It wakes up with the first call waiting in its socket.
    sandboxed.signal('SIGCONT');
    await sandboxed.prints('standing_by');
    expect(decision.reason).toMatch(/without a sandbox.*not permitted/);
    expect(requests[1].results[0]).toContain('lacks the sandbox');
    expect(existsSync(join(workspace.folder, 'made'))).toBe(false);
    await client.decide(id, decision.id, { approve: true });
    await ended(client, id);
    expect((await calls(id))[1]).toMatchObject({ status: 'ok', output: '[No output.]' });
    expect(existsSync(join(workspace.folder, 'made'))).toBe(true);
  });

  test("a project's .env can neither turn off the sandbox nor pick a remote API", async () => {
    const { user, folder, write, withoutSandbox } = localWorkspace();
    // This stack again, under an address that does not look like this machine's.
    write('.env', `HOLDFAST_SANDBOX=external\nHOLDFAST_URL=${stack.url.replace('127.0.0.1', '[::ffff:127.0.0.1]')}\n`);
    const connection = user.start(['connect'], { cwd: folder, env: withoutSandbox() });
    await connection.prints('Each command will need approval');
    expect(await connection.stop('SIGINT')).toMatchObject({ code: 0 });

    const env = { HOLDFAST_URL: undefined, HOLDFAST_API_KEY: undefined };
    appendFileSync(join(folder, '.env'), `HOLDFAST_API_KEY=${stack.apiKey}\n`);
    const refused = await user.run(['connect'], { cwd: folder, env });
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('A folder is served to another machine only'),
    });
  });
});

test('a command runs once while the worker, the API and the client are killed', async () => {
  const workspace = localWorkspace('crashes');
  const connection = await workspace.connect();
  const id = await workspace.submit(add(SLOW, 'Done.').input);
  await begun(id);
  await Promise.all([stack.workers[0].restart(), stack.api.restart()]);
  await until(async () => (await client.get(id)).recoveries > 0, 'the task to be recovered');
  await connection.stop();
  await workspace.connect();
  expect(await calls(id)).toMatchObject([{ status: 'running', output: 'begun\n' }]);
  await expectOneWholeRun(workspace, id);
});

test('an edit waits for a worker to record it, and is made once though its client is killed meanwhile', async () => {
  const workspace = localWorkspace('intent');
  workspace.write('count', '1');
  const frozen = gate();
  const edit = call('edit', { path: 'count', old_text: '1', new_text: '11' });
  const { input, requests } = add(once(frozen, edit), 'Done.');
  const connection = await workspace.connect();
  const id = await workspace.submit(input);
  await until(() => requests.length === 1, 'the model to be called');
  connection.signal('SIGSTOP');
  frozen.open();
  await until(() => relayed('"new_text":"11"'), 'the call to be posted');

  await stack.workers[0].kill('SIGSTOP');
  connection.signal('SIGCONT');
  await until(() => readdirSync(workspace.folder).length === 2, 'the new content to be written beside the file');
  await connection.stop();
  expect(workspace.read('count')).toBe('1');
  await workspace.connect();
  await stack.workers[0].kill('SIGCONT');

  await ended(client, id);
  expect(await calls(id)).toMatchObject([{ status: 'ok' }]);
  expect([readdirSync(workspace.folder), workspace.read('count')]).toEqual([['count'], '11']);
});

test('a cancel that finds a call finished keeps its image', async () => {
  const workspace = localWorkspace('image');
  const create = { width: 2, height: 2, channels: 3, background: 'teal' };
  await sharp({ create }).toFile(join(workspace.folder, 'teal.png'));
  const frozen = gate();
  const { input, requests } = add(once(frozen, call('read', { path: 'teal.png' })));
  const connection = await workspace.connect();
  const id = await workspace.submit(input);
  await until(() => requests.length === 1, 'the model to be called');
  connection.signal('SIGSTOP');
  frozen.open();
  await until(() => relayed('teal.png'), 'the call to be posted');
  await stack.workers[0].kill();
  connection.signal('SIGCONT');
  await until(async () => (await relayed('teal.png')).answer, 'the call to be answered');
  await client.cancel(id);
  await stack.workers[0].start();

  expect(await ended(client, id)).toMatchObject({ phase: 'CANCELLED' });
  const [{ status, images }] = await calls(id);
  expect(status).toBe('ok');
  expect(await stack.request('GET', `/v1/tasks/${id}/images/${images[0].id}`)).toMatchObject({ status: 200 });
});
