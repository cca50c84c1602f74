import { randomBytes } from 'node:crypto';
import { symlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call, ended, holding, pendingDecision } from '../support/tasks.ts';

const { stack, model, client } = await sceneStack();

const as = (owner) => ({ 'Holdfast-Owner': owner });
const idsOf = ({ data }) => data.map(({ id }) => id);

test('health needs no key, and everything under /v1 does', async () => {
  for (const path of ['/healthz', '/readyz']) expect((await fetch(stack.url + path)).status).toBe(200);
  for (const path of ['/v1/tasks', '/v1/workers', '/v1/nothing'])
    expect((await fetch(stack.url + path)).status).toBe(401);
  const wrong = await stack.request('GET', '/v1/tasks', undefined, { authorization: 'Bearer wrong' });
  expect(wrong).toMatchObject({ status: 401, body: { error: { code: 'unauthorized' } } });
});

describe('bad input is refused with its cause, and nothing is stored', () => {
  const nested = (depth) => `${'['.repeat(depth)}${']'.repeat(depth)}`;
  const tool = { name: 'a', description: '', parameters: {} };
  test.each([
    ['malformed JSON', '{"input": ', 400, /not valid JSON/],
    ['no body', undefined, 400, /input/],
    ['a list', '[]', 400, /expected object/],
    ['an unknown field', { input: 'x', modle: 'y' }, 400, /modle/],
    ['a blank input', { input: ' \n' }, 400, /input: must not be empty/],
    ['an oversized input', { input: 'x'.repeat(1_000_001) }, 400, /input: longer than/],
    ['an oversized body', { input: 'x'.repeat(33 * 2 ** 20) }, 413, /larger than/],
    ['deep nesting', `{"input": "x", "metadata": {"a": ${nested(100_000)}}}`, 400, /nests/],
    ['a bad part', { input: [{ type: 'text', text: 5 }] }, 400, /input\[0\]\.text/],
    ['text as an image', { input: [{ type: 'image', data: btoa('hello') }] }, 400, /image/],
    ['an id with a slash', { input: 'x', id: '../x' }, 400, /id: use/],
    ['a workspace named ..', { input: 'x', workspace: { name: '..' } }, 400, /workspace\.name/],
    ['an unknown model', { input: 'x', model: 'constructor' }, 400, /Choose from: scripted/],
    ['an unknown secret', { input: 'x', secrets: ['HOLDFAST_API_KEY'] }, 400, /secrets/],
    ['a bad variable', { input: 'x', env: { 'A B': '1' } }, 400, /variable name/],
    ['a bad permission', { input: 'x', permissions: { shell: 'maybe' } }, 400, /permissions\.shell/],
    ['a limit of zero', { input: 'x', limits: { rounds: 0 } }, 400, /limits\.rounds/],
    ['a cost limit without a price', { input: 'x', limits: { cost_usd: 1 } }, 400, /no price/],
    ['a bad schema', { input: 'x', output_schema: { type: 'nothing' } }, 400, /output_schema/],
    ['two tools with one name', { input: 'x', tools: [tool, tool] }, 400, /two are named/],
  ])('%s', async (_, body, status, message) => {
    const refused = await stack.request('POST', '/v1/tasks', body, as('careless'));
    expect(refused).toMatchObject({ status, body: { error: { message: expect.stringMatching(message) } } });
    expect((await client.as('careless').list()).data).toEqual([]);
  });

  test.each([
    ['/v1/tasks/nothing', 404],
    ['/v1/tasks/a%00b', 400],
    ['/v1/tasks/%ff', 400],
    ['/v1/tasks?phase=DONE', 400],
    ['/v1/tasks?phaze=RUNNING', 400],
    ['/v1/tasks?cursor=x', 400],
    ['/v1/tasks/nothing?wait=-1', 400],
    ['/v1/workspaces/nothing/files/', 404],
    ['/v1/nothing', 404],
  ])('GET %s', async (path, status) => {
    expect(await stack.request('GET', path)).toMatchObject({ status, body: { error: { code: expect.any(String) } } });
  });
});

test('a body works as curl sends it and as Windows saves it', async () => {
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  expect(await stack.request('POST', '/v1/tasks', '\ufeff{\r\n"input": "a&b=c"\r\n}', headers)).toMatchObject({
    status: 202,
    body: { title: 'a&b=c' },
  });
});

test('an Idempotency-Key gives the same answer, also at the same moment, and refuses another body', async () => {
  const submit = (input, owner = 'keen') =>
    stack.request('POST', '/v1/tasks', { input }, { 'Idempotency-Key': 'k1', ...as(owner) });
  const [first, ...repeats] = await Promise.all(Array.from({ length: 5 }, () => submit('once')));
  await ended(client, first.body.id);
  for (const { status, body } of [...repeats, await submit('once')])
    expect({ status, body }).toEqual({ status: 202, body: first.body });
  expect(await submit('other')).toMatchObject({ status: 409, body: { error: { code: 'idempotency_conflict' } } });
  expect((await submit('once', 'someone else')).body.id).not.toBe(first.body.id);
  expect((await client.as('keen').list()).data).toHaveLength(1);
  expect(await stack.request('POST', '/v1/tasks', { input: 'x', id: first.body.id })).toMatchObject({ status: 409 });
});

test('tasks are listed by phase, activity and metadata, in pages', async () => {
  const lister = client.as('lister');
  const done = await lister.submit({ input: 'x', metadata: { team: "o'brien; --", n: 7 } });
  const busy = await lister.submit({ input: model.add(holding('Busy')).input, metadata: { team: 'b' } });
  await ended(client, done.id);
  expect(idsOf(await lister.list({ active: true }))).toEqual([busy.id]);
  expect(idsOf(await lister.list({ phase: ['COMPLETED', 'FAILED'] }))).toEqual([done.id]);
  expect(idsOf(await lister.list({ metadata: { team: "o'brien; --", n: '7' } }))).toEqual([done.id]);
  const first = await lister.list({ limit: 1 });
  expect(await lister.list({ limit: 1, cursor: first.next_cursor })).toMatchObject({
    data: [{ id: done.id }],
    next_cursor: null,
  });
  expect((await stack.request('GET', `/v1/tasks/${busy.id}?wait=0.1`)).body.phase).toMatch(/QUEUED|RUNNING/);
  await client.cancel(busy.id);
});

test("an owner's tasks and files are 404 to every other owner, on every route", async () => {
  const ann = client.as('ann');
  await ann.writeFile('project', 'secret.txt', 'mine');
  const { id } = await ann.submit({
    input: model.add(call('list')).input,
    workspace: { name: 'project' },
    permissions: { list: 'ask' },
  });
  const decision = await pendingDecision(ann, id);
  const task = `/v1/tasks/${id}`;
  const calls = [
    ...['', '/turns', '/history', '/journal', '/events', '/diff', '/queue', '/images/x'].map((path) => [
      'GET',
      task + path,
    ]),
    ...['/messages', '/steer'].map((path) => ['POST', task + path, { input: 'x' }]),
    ...['/cancel', '/retry', '/rewind', '/queue/resume'].map((path) => ['POST', task + path, {}]),
    ['POST', `${task}/decisions/${decision.id}`, { approve: true }],
    ['DELETE', `${task}/queue/x`],
    ['DELETE', task],
    ['GET', '/v1/workspaces/project/files/secret.txt'],
  ];
  for (const [method, path, body] of calls) {
    expect([method, path, (await stack.request(method, path, body, as('bob'))).status]).toEqual([method, path, 404]);
  }
  expect((await stack.request('GET', `${task}/events`, undefined, { ...as('bob'), 'Last-Event-ID': '1' })).status).toBe(
    404,
  );
  expect((await stack.request('GET', task, undefined, as(''))).status).toBe(400);
  await client.as('bob').writeFile('project', 'secret.txt', 'his');
  expect(await (await ann.readFile('project', 'secret.txt')).text()).toBe('mine');
  expect(await client.get(id)).toMatchObject({ owner: 'ann', decisions: [decision] });
});

test('files go in and out unchanged, folders list, and paths stay inside', async () => {
  const bytes = randomBytes(3_000_000);
  await client.writeFile('files', 'a b/ü.bin', bytes);
  await client.writeFile('files', 'empty', '');
  await stack.request('PUT', '/v1/workspaces/files/files/data.json', '{"not": json');
  expect(Buffer.from(await (await client.readFile('files', 'a b/ü.bin')).arrayBuffer()).equals(bytes)).toBe(true);
  expect(await (await client.readFile('files', 'empty')).text()).toBe('');
  expect((await client.listFiles('files')).data).toMatchObject([
    { name: 'a b', type: 'directory' },
    { name: 'data.json', size: 12 },
    { name: 'empty' },
  ]);

  symlinkSync(stack.dataDir, join(stack.dataDir, 'workspaces/files/out'));
  for (const path of ['..%2F..%2Fx', '%2Fetc%2Fx', 'out/x']) {
    for (const [method, body] of [['GET'], ['PUT', 'x']]) {
      expect((await stack.request(method, `/v1/workspaces/files/files/${path}`, body)).body.error.message).toMatch(
        /out of the workspace|absolute/,
      );
    }
  }
});

test('a reader that has stalled holds up neither the task nor other readers', async () => {
  async function* flood() {
    for (let piece = 0; piece < 60; piece++) yield 'x'.repeat(50_000);
  }
  const { input } = model.add('Ready.', flood());
  const { id } = await client.submit({ input, workspace: false });
  await ended(client, id);
  const stalled = connect(Number(new URL(stack.url).port), '127.0.0.1').pause();
  stalled.write(`GET /v1/tasks/${id}/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${stack.apiKey}\r\n\r\n`);
  for await (const event of client.events(id)) {
    if (event.type === 'snapshot') await client.send(id, 'go');
    if (event.type === 'turn.ended') break;
  }
  expect((await client.get(id)).output).toHaveLength(3_000_000);
  stalled.destroy();
});
