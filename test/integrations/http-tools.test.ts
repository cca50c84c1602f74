import { afterAll, expect, test } from 'vitest';
import { reservePort } from '../../src/stack/ports.ts';
import { reply, silence, startReceiver, verified } from '../support/receiver.ts';
import { startStack } from '../support/stack.ts';
import { call, clientOf, ended, gate, scenes, toolParts } from '../support/tasks.ts';

const PARAMETERS = { type: 'object', properties: { order: { type: 'string' } } };
const tool = (url: string, more = {}) => ({ name: 'refund', description: '', parameters: PARAMETERS, url, ...more });

const model = scenes();
const shop = await startReceiver(reply(200, 'In stock.'));
const stack = await startStack({
  script: model.script,
  config: {
    tools: [tool(shop.url, { name: 'stock' })],
    allow_private_urls: ['localhost'],
    secrets: { PUSH_TOKEN: { env: 'THE_TOKEN' } },
  },
  env: { THE_TOKEN: 'open-sesame' },
});
const client = clientOf(stack);
afterAll(() => stack.stop());

/** Callers may reach loopback by its name only. */
const byName = ({ port }) => `http://localhost:${port}/`;

const submit = (tools, reply = call('refund', { order: 'A-1' })) =>
  client.submit({ input: model.add(reply, 'Done.').input, workspace: false, tools });

async function resultOf({ id }) {
  expect((await ended(client, id)).phase).toBe('COMPLETED');
  return (await toolParts(client, id))[0];
}

test("a task's secret is masked in a reply", async () => {
  const receiver = await startReceiver(reply(200, 'The log says open-sesame.'));
  const { input } = model.add(call('refund'), 'Done.');
  const task = await client.submit({ input, tools: [tool(byName(receiver))], secrets: ['PUSH_TOKEN'] });
  expect(await resultOf(task)).toMatchObject({ output: 'The log says [secret].' });
});

test('calls are signed, name their owner and step, and share a connection', async () => {
  const receiver = await startReceiver(reply(200, '{"refunded":"12 €"}'), reply(204));
  const { input, requests } = model.add(call('refund', { order: 'é\0"' }), call('refund'), 'Done.');
  const request = { input, tools: [tool(byName(receiver))], metadata: { ticket: 7 } };
  const { id } = await client.as('ada').submit(request);
  const { step } = await resultOf({ id });

  const [first, second] = receiver.requests;
  expect(verified(stack.signingSecret, first)).toEqual({
    name: 'refund',
    arguments: { order: 'é\0"' },
    task: id,
    owner: 'ada',
    metadata: { ticket: 7 },
  });
  expect(first.headers).toMatchObject({ 'idempotency-key': step, 'webhook-id': step, 'holdfast-owner': 'ada' });
  expect(second.headers['idempotency-key']).not.toBe(step);
  expect(second.clientPort).toBe(first.clientPort);
  expect(requests.at(-1).results).toEqual(['{"refunded":"12 €"}', 'Done (HTTP 204).']);
});

test("a configured tool's URL is trusted, and the same URL from a caller is refused", async () => {
  expect(await resultOf(await submit([], call('stock')))).toMatchObject({ status: 'ok', output: 'In stock.' });
  for (const [field, request] of Object.entries({
    'tools[0].url': { tools: [tool(shop.url)] },
    webhook: { webhook: shop.url },
  })) {
    const { status, body } = await stack.request('POST', '/v1/tasks', { input: 'Hello', ...request });
    expect(status).toBe(400);
    expect(body.error.message).toContain(`${field}: 127.0.0.1:${shop.port} is not a public address`);
    expect(body.error.message).toContain('allow_private_urls');
  }
});

function endless(response) {
  const pour = () => response.write('x'.repeat(100_000));
  response.on('drain', pour);
  pour();
}

test.concurrent.for([
  ['a refusal', reply(409, 'Refunded before.'), 'error', 'HTTP 409. Refunded before.'],
  ['a redirect', reply(307, '', { location: '/elsewhere' }), 'error', 'Redirects are not followed'],
  ['a reply without end', endless, 'ok', 'The reply was cut off'],
  ['a timeout', silence, 'unknown', 'No answer came within 1 s', 1],
  ['a cut connection', (response) => response.destroy(), 'unknown', 'may or may not have taken effect'],
  ['half a reply', (response) => response.write('{"ok', () => response.destroy()), 'unknown', 'connection broke'],
  ["a gateway's timeout", reply(504), 'unknown', 'HTTP 504'],
])('%s is one request and one clear result', async ([, answer, status, words, timeout_s]) => {
  const receiver = await startReceiver(answer);
  const result = await resultOf(await submit([tool(byName(receiver), { timeout_s })]));
  expect(result).toMatchObject({ status, output: expect.stringContaining(words) });
  expect(result.output.length).toBeLessThan(52_000);
  expect(receiver.requests).toHaveLength(1);
});

test('a server that is not there is an error, since nothing was sent', async () => {
  const unused = await reservePort();
  const result = await resultOf(await submit([tool(byName(unused))]));
  await unused.release();
  expect(result).toMatchObject({ status: 'error', output: expect.stringMatching(/was not made.*ECONNREFUSED/) });
});

test('a cancel lets go of a call in flight, whose outcome is then unknown', async () => {
  const receiver = await startReceiver(silence);
  const { id } = await submit([tool(byName(receiver))]);
  await receiver.received(1);
  await client.cancel(id);
  expect((await ended(client, id)).phase).toBe('CANCELLED');
  expect(await toolParts(client, id)).toMatchObject([{ status: 'unknown' }]);
});

test('after a crash only a repeatable call is sent again, under the same key', async () => {
  const [once, again] = await Promise.all([1, 2].map(() => startReceiver(silence, reply(200, 'Second time.'))));
  const tasks = await Promise.all([submit([tool(byName(once))]), submit([tool(byName(again), { repeatable: true })])]);
  await Promise.all([once.received(1), again.received(1), stack.startWorker()]);
  await stack.workers[0].kill('SIGKILL');

  const results = await Promise.all(tasks.map(resultOf));
  expect(results).toMatchObject([{ status: 'unknown' }, { status: 'ok', output: 'Second time.' }]);
  expect(once.requests).toHaveLength(1);
  expect(again.requests.map(({ headers }) => headers['idempotency-key'])).toEqual([results[1].step, results[1].step]);
});

test('a worker that is told to stop first finishes a call that cannot be repeated', async () => {
  const stopping = gate();
  const receiver = await startReceiver((response) => stopping.opened.then(() => response.end('Refunded.')));
  const task = await submit([tool(byName(receiver))]);
  await receiver.received(1);
  const stopped = stack.workers.at(-1).kill('SIGTERM');
  await stack.startWorker();
  stopping.open();
  await stopped;
  expect(await resultOf(task)).toMatchObject({ status: 'ok', output: 'Refunded.' });
});

test('a worker with configured tools and no signing secret does not start', async () => {
  await expect(stack.startWorker({ HOLDFAST_SIGNING_SECRET: '' })).rejects.toThrow(
    'HOLDFAST_SIGNING_SECRET is not set',
  );
});
