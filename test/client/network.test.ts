// The client against a server that misbehaves in ways that the real API only does by accident.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { ApiError, ConnectionError, Holdfast } from '../../src/client/index.ts';

/** Answers the nth request with the nth handler. */
async function serve(handlers, options = {}) {
  const requests = [];
  const server = createServer((request, response) => {
    handlers[Math.min(requests.push(request), handlers.length) - 1](response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const client = new Holdfast({ url: `http://127.0.0.1:${server.address().port}/`, apiKey: 'key', ...options });
  return { client, requests };
}

const json = (status, body) => (response) => response.writeHead(status).end(JSON.stringify(body));
const hangUp = (response) => response.destroy();
const notFound = json(404, { error: { code: 'task_not_found', message: 'No such task.' } });
const frame = (event) => `id: ${event.seq}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
const delta = (seq) => ({ type: 'model.delta', seq, text: `é${seq}` });

test('a write is repeated under one idempotency key until it is answered', async () => {
  const halfAnswer = (response) => response.write('{"id":', () => response.destroy());
  const { client, requests } = await serve([hangUp, json(503, {}), halfAnswer, json(202, { id: 't' })]);

  expect(await client.submit({ input: 'hi' })).toEqual({ id: 't' });
  await client.submit({ input: 'hi' });

  const keys = requests.map(({ headers }) => headers['idempotency-key']);
  expect(new Set(keys.slice(0, 4)).size).toBe(1);
  expect(keys[4]).not.toBe(keys[0]);
});

test('retries are bounded, and a refusal is not retried', async () => {
  const away = await serve([hangUp], { retryForMs: 150 });
  await expect(away.client.get('t')).rejects.toThrow(ConnectionError);
  expect(away.requests.length).toBeGreaterThan(1);

  const refusing = await serve([notFound]);
  const error = await refusing.client.get('t').catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ApiError);
  expect(error).toMatchObject({ status: 404, code: 'task_not_found', message: 'No such task.' });
  expect(refusing.requests).toHaveLength(1);
});

test('a delete whose answer was lost succeeds, but deleting nothing does not', async () => {
  const { client } = await serve([hangUp, notFound]);
  await client.delete('t');
  await expect(client.delete('t')).rejects.toMatchObject({ status: 404 });
});

test('ids and file names cannot name another route', async () => {
  const { client, requests } = await serve([json(200, {})]);
  await client.get('a/b?c');
  await client.writeFile('w', './dir/a #1.txt', 'x');
  await expect(client.withdraw('t', '..')).rejects.toMatchObject({ status: 400 });
  await expect(client.readFile('w', '../../tasks')).rejects.toMatchObject({ status: 400 });
  expect(requests.map(({ url }) => url)).toEqual(['/v1/tasks/a%2Fb%3Fc', '/v1/workspaces/w/files/dir/a%20%231.txt']);
});

test('events resume after a cut frame, a silent socket and a clean close, and end on deletion', async () => {
  const { client, requests } = await serve([
    (response) => response.write(frame(delta(1)) + frame(delta(2)).slice(0, -9)),
    (response) => response.end(frame(delta(2))),
    json(502, {}),
    (response) => response.end(frame(delta(3))),
    notFound,
  ]);
  const states = [];
  const seen = [];
  const onConnection = ({ connected }) => states.push(connected);
  for await (const event of client.events('t', { silenceMs: 2000, onConnection })) seen.push(event);

  expect(seen).toEqual([delta(1), delta(2), delta(3), { type: 'task.deleted' }]);
  expect(requests.map(({ headers }) => headers['last-event-id'])).toEqual([undefined, '1', '2', '2', '3']);
  expect(states).toEqual([true, false, true, false, true, false]);
});

test('aborting or leaving the loop closes the stream', async () => {
  const closed = [];
  const { client } = await serve([
    (response) => {
      closed.push(once(response, 'close'));
      response.write(frame(delta(1)));
    },
  ]);
  const stop = new AbortController();
  for await (const _ of client.events('t', { signal: stop.signal })) stop.abort();
  for await (const _ of client.events('t')) break;
  expect(await Promise.all(closed)).toHaveLength(2);
});

test('the client bundles for a browser, with no package but the SSE parser', async () => {
  const options = { entryPoints: ['src/client/index.ts'], bundle: true, write: false, metafile: true };
  const { metafile } = await build({ ...options, platform: 'browser' });
  const foreign = Object.keys(metafile.inputs).filter((path) => !/^src\/(client|domain)\//.test(path));
  expect(foreign).toEqual([expect.stringContaining('eventsource-parser')]);
});
