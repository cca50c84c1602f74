import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkRequest } from '../support/check-request.ts';
import { modelConfig, scriptedProvider } from '../support/scripted-provider.ts';
import { ask, DONE, delta, finish, outcomeOf, sse, tool } from './support.ts';

afterEach(() => vi.unstubAllEnvs());

const HELLO = sse(delta({ content: 'Hello' }));
const STOP = sse(finish('stop'));

async function* thenSilence(piece, { signal }) {
  yield piece;
  await once(signal, 'abort');
}

async function* thenReset(piece) {
  yield piece;
  throw new Error('reset');
}

/** For what the scripted model cannot see or do: URLs and sockets. */
async function plainServer(handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

describe('the request', () => {
  test('carries the key, headers, parameters and tools', async () => {
    vi.stubEnv('TEST_KEY', 'sk-test-12345678\r');
    const params = { temperature: 0, tool_choice: 'auto', stream: false, stream_options: null };
    const settings = { api_key_env: 'TEST_KEY', headers: { 'X-Title': 'Holdfast' }, params };
    const { model, requests } = await scriptedProvider(() => 'Hi', settings);
    await ask(model, { tools: [{ ...tool('list'), parameters: { $schema: 'any', type: 'object' } }] });
    await ask(model);

    const [{ headers, body }, { body: withoutTools }] = requests;
    expect(headers).toMatchObject({ authorization: 'Bearer sk-test-12345678', 'x-title': 'Holdfast' });
    expect(body).toMatchObject({ model: 'scripted', stream: true, temperature: 0, tool_choice: 'auto' });
    expect(body.tools[0].function.parameters).toEqual({ type: 'object', properties: {} });
    expect(Object.keys(withoutTools).sort()).toEqual(['messages', 'model', 'stream', 'temperature']);
  });

  test("never takes OpenAI's credentials to another provider", async () => {
    for (const name of ['OPENAI_API_KEY', 'OPENAI_ADMIN_KEY', 'OPENAI_ORG_ID']) vi.stubEnv(name, 'private-value');
    vi.stubEnv('OPENAI_CUSTOM_HEADERS', 'Gateway-Auth: private-value');
    const { model, requests } = await scriptedProvider(() => 'Hi');
    await ask(model);
    expect(requests[0].headers.authorization).toBeUndefined();
    expect(JSON.stringify(requests[0].headers)).not.toContain('private-value');
  });

  test('is not sent when the key is missing', async () => {
    const error = await outcomeOf('Hi', {}, { api_key_env: 'UNSET_KEY' });
    expect(error).toMatchObject({ kind: 'fatal', message: expect.stringContaining('UNSET_KEY') });
  });

  test("keeps the base URL's query, shares a connection, and replaces one that went stale", async () => {
    const seen = [];
    const { url } = await plainServer((request, response) => {
      seen.push({ url: request.url, port: request.socket.remotePort });
      if (seen.length === 2) request.socket.destroy();
      else request.resume().on('end', () => response.end(HELLO + STOP));
    });
    const model = modelConfig({ base_url: `${url}/openai/v1/?api-version=preview` });
    await ask(model);
    expect((await ask(model)).text).toBe('Hello');
    expect(seen[0].url).toBe('/openai/v1/chat/completions?api-version=preview');
    expect(seen.map(({ port }) => port === seen[0].port)).toEqual([true, true, false]);
  });
});

describe('a whole reply', () => {
  test.each([
    [
      'with comments, pings and empty chunks',
      `: wait\n\nevent: ping\ndata: x\n\n${sse({}, null)}${HELLO}${STOP}${DONE}`,
    ],
    ['with CRLF', (HELLO + STOP + DONE).replaceAll('\n', '\r\n')],
    ['without [DONE]', HELLO + STOP.trimEnd()],
    ['without a finish reason', HELLO + DONE],
    ['with rubbish after [DONE]', `${HELLO}${STOP}${DONE}data: {`],
    ['that is not streamed', JSON.stringify({ choices: [{ message: { content: 'Hello' } }] }, null, 2)],
  ])('%s', async (_, raw) => {
    expect(await outcomeOf({ raw })).toMatchObject({ text: 'Hello', finish: 'stop' });
  });

  test('is not held up by a socket that stays open after [DONE]', async () => {
    const { model } = await scriptedProvider((request) => thenSilence({ raw: HELLO + STOP + DONE }, request));
    expect((await ask(model)).text).toBe('Hello');
  });

  test('counts although the connection is cut after its finish reason', async () => {
    expect((await outcomeOf(thenReset({ raw: HELLO + STOP }))).text).toBe('Hello');
  });

  test('may be empty', async () => {
    expect(await outcomeOf({})).toEqual({ text: '', reasoning: '', calls: [], finish: 'stop' });
  });
});

describe('half a reply fails the attempt', () => {
  test.each([
    ['when the stream just ends', { raw: HELLO }, /mid-reply/],
    ['when it ends inside a chunk', { raw: `${HELLO}data: {"choi` }, /broken chunk/],
    ['when the connection is cut', thenReset('Hello'), /connection was cut/],
    ['when there is nothing but [DONE]', { raw: DONE }, /neither an answer/],
  ])('%s', async (_, reply, message) => {
    expect(await outcomeOf(reply)).toMatchObject({ kind: 'transient', message: expect.stringMatching(message) });
  });

  async function* onlyComments() {
    for (;;) yield await sleep(5, { raw: ': keep-alive\n\n' });
  }

  test.each([
    ['before the headers', ({ signal }) => once(signal, 'abort').then(() => '')],
    ['after one delta', (request) => thenSilence('Hello', request)],
    ['behind keep-alive comments', onlyComments],
  ])('when there is silence %s', async (_, script) => {
    const { model } = await scriptedProvider(script, { idle_timeout_s: 0.05 });
    await expect(ask(model)).rejects.toMatchObject({
      kind: 'transient',
      message: expect.stringContaining('sent nothing for 0.05 s'),
    });
  });

  test('when nothing listens', async () => {
    const { server, url } = await plainServer(() => {});
    await once(server.close(), 'close');
    const error = await ask(modelConfig({ base_url: url })).catch((failure) => failure);
    expect(error).toMatchObject({ kind: 'transient', message: expect.stringContaining('ECONNREFUSED') });
  });
});

test('https to a server that speaks plain HTTP is not tried again', async () => {
  const { model } = await scriptedProvider(() => 'Hi');
  await expect(ask({ ...model, base_url: model.base_url.replace('http', 'https') })).rejects.toMatchObject({
    kind: 'fatal',
  });
});

test("an abort rejects with the signal's reason and hangs up", async () => {
  const { model, requests } = await scriptedProvider((request) => thenSilence('Hello', request));
  const controller = new AbortController();
  const reason = new Error('steered');
  await expect(ask(model, { signal: controller.signal, onText: () => controller.abort(reason) })).rejects.toBe(reason);
  await expect.poll(() => requests[0].signal.aborted).toBe(true);

  await expect(ask(model, { signal: controller.signal })).rejects.toBe(reason);
  expect(requests).toHaveLength(1);
});

test.each([
  ['text', 'x'.repeat(200_000)],
  ['blank space', ' '.repeat(200_000)],
  ['calls', { calls: [{ name: 'read' }] }],
  ['one line', { raw: 'x'.repeat(1_000_000) }],
])('endless %s is stopped', async (_, piece) => {
  async function* endless() {
    for (;;) yield piece;
  }
  expect(await outcomeOf(endless())).toMatchObject({ kind: 'fatal', message: expect.stringMatching(/more than/) });
});

describe('a server with rules of its own', () => {
  const call = { id: 'call_from_elsewhere', type: 'function', function: { name: 'read', arguments: '{}' } };
  const messages = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'One' },
    { role: 'user', content: 'Two' },
    { role: 'assistant', content: null, tool_calls: [call], reasoning: 'Hm' },
    { role: 'tool', tool_call_id: call.id, content: 'Result' },
    { role: 'user', content: 'Three' },
  ];
  const roles = (body) => body.messages.map(({ role }) => role).join(' ');
  const reply = (body) => body.messages.find(({ role }) => role === 'assistant');
  const extra = { detail: [{ type: 'extra_forbidden', loc: ['body', 'stream_options'], msg: 'Not permitted' }] };

  test.each([
    [{ object: 'error', message: extra }, (body) => !body.stream_options],
    ["Unexpected role 'user' after role 'tool'", (body) => !roles(body).includes('tool user')],
    ['Conversation roles must alternate user/assistant/user', (body) => !roles(body).includes('user user')],
    ['System role not supported', (body) => roles(body).startsWith('user assistant')],
    [
      'Tool call id was call_from_elsewhere but must be a-z, A-Z, 0-9, with a length of 9.',
      (body) => /^[a-z0-9]{9}$/i.test(reply(body).tool_calls[0].id),
    ],
    ["'messages.3' : property 'reasoning' is unsupported", (body) => !reply(body).reasoning],
    ['The `reasoning_content` in the thinking mode must be passed back.', (body) => reply(body).reasoning_content],
    ["To use function tools, set reasoning_effort to 'none'.", (body) => body.reasoning_effort === 'none'],
  ])('has to say %j only once', async (error, accepts) => {
    const { model, requests } = await scriptedProvider(({ body }) => (accepts(body) ? 'Hi' : { status: 400, error }));
    expect((await ask(model, { messages })).text).toBe('Hi');
    await ask(model, { messages });
    expect(requests).toHaveLength(3);
    expect(checkRequest(requests[2].body)).toBeUndefined();
    expect(JSON.stringify(requests[2].body)).toMatch(/Be brief.*One.*Two.*Result.*Three/);
  });

  test('is not asked for ever when adapting does not help', async () => {
    const { model, requests } = await scriptedProvider(() => ({ status: 400, error: 'roles must alternate' }));
    await expect(ask(model, { messages })).rejects.toMatchObject({ kind: 'fatal' });
    expect(requests).toHaveLength(2);
  });
});
