import pg from 'pg';
import { afterAll, expect, test } from 'vitest';
import { reply, silence, startReceiver, verified } from '../support/receiver.ts';
import { startStack } from '../support/stack.ts';
import { call, clientOf, ended, gate, holding, scenes, together } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const model = scenes();
const stack = await startStack({ script: model.script, config: { allow_private_urls: ['127.0.0.1'] } });
const client = clientOf(stack);
const database = new pg.Pool({ connectionString: stack.databaseUrl });
afterAll(() => database.end().then(stack.stop));

const QUESTION = call('ask_user', { questions: [{ text: 'Which\0one?' }] });

const submit = ({ url }, ...replies) =>
  client.submit({ input: model.add(...replies).input, workspace: false, webhook: url });
const bodyOf = (request) => verified(stack.signingSecret, request);

async function waitingFor({ url }) {
  const columns = 'attempts, extract(epoch from due_at - now())::float as seconds';
  return (await database.query(`select ${columns} from webhooks where url = $1`, [url])).rows;
}
const nothingLeftFor = (receiver) => until(async () => (await waitingFor(receiver)).length === 0, 'no webhook to wait');
const skipTheWait = ({ url }) => database.query('update webhooks set due_at = now() where url = $1', [url]);

test.concurrent('a decision and the end of the turn are each announced once, signed', async () => {
  const receiver = await startReceiver(reply(204));
  const { id } = await submit(receiver, QUESTION, 'That one.');
  const asked = bodyOf((await receiver.received(1))[0]);
  const { decisions } = await client.get(id);
  expect(asked).toMatchObject({
    type: 'decision.requested',
    data: { task: { id, phase: 'WAITING_USER' }, decision: decisions[0] },
  });

  await client.decide(id, asked.data.decision.id, { answers: ['The first'] });
  const { type, timestamp, data } = bodyOf((await receiver.received(2))[1]);
  const { temporal_url, ...task } = await client.get(id);
  expect({ type, timestamp, data }).toEqual({ type: 'task.ended', timestamp: task.last_activity_at, data: { task } });
  await nothingLeftFor(receiver);
  expect(receiver.requests).toHaveLength(2);
});

test.concurrent('each turn reports its own outcome, also when the next starts in the same commit', async () => {
  const receiver = await startReceiver(reply(200));
  const queued = gate();
  const first = holding(
    'First',
    queued.opened.then(() => '.'),
  );
  const { id } = await submit(receiver, first, { status: 400, error: 'No second.' });
  await client.send(id, 'And then?', { queue: true });
  queued.open();
  const bodies = (await receiver.received(2)).map(bodyOf).sort((a, b) => a.timestamp.localeCompare(b.timestamp));
  expect(bodies.map(({ data }) => data.task)).toMatchObject([
    { phase: 'COMPLETED', output: 'First.', queued: 1 },
    { phase: 'FAILED', error: { message: expect.stringContaining('No second.') } },
  ]);
});

test.concurrent('a failed delivery is repeated with the same id and body', async () => {
  const receiver = await startReceiver(reply(500), reply(200));
  await submit(receiver, 'Done.');
  const [first, second] = await receiver.received(2);
  expect(second.headers['webhook-id']).toBe(first.headers['webhook-id']);
  expect(bodyOf(second)).toEqual(bodyOf(first));
  await nothingLeftFor(receiver);
});

test.concurrent('the waits grow to hours, and the twelfth failure is the last', async () => {
  const receiver = await startReceiver(reply(503));
  await submit(receiver, 'Done.');
  await receiver.received(1);
  await until(async () => (await waitingFor(receiver))[0].seconds < 6, 'the failure to be recorded');
  await database.query('update webhooks set attempts = 10, due_at = now() where url = $1', [receiver.url]);
  await until(async () => (await waitingFor(receiver))[0].seconds > 7 * 3600, 'a long wait');
  await skipTheWait(receiver);
  await nothingLeftFor(receiver);
  await until(() => stack.logs.some((line) => /"attempts":12.*given up/.test(line)), 'the log to say so');
});

test.concurrent('410 ends the attempts', async () => {
  const receiver = await startReceiver(reply(410));
  await submit(receiver, 'Done.');
  await receiver.received(1);
  await nothingLeftFor(receiver);
  expect(receiver.requests).toHaveLength(1);
});

test.concurrent('a silent receiver holds up nobody else, and its webhooks go with their task', async () => {
  const [slow, quick] = await Promise.all([startReceiver(silence), startReceiver(reply(200))]);
  const { id } = await submit(slow, together(...Array(12).fill(QUESTION)));
  await until(async () => (await waitingFor(slow)).length === 12, 'twelve webhooks');
  await slow.received(8);

  await submit(quick, 'Done.');
  await quick.received(1);
  await client.cancel(id);
  await ended(client, id);
  expect(slow.requests).toHaveLength(8);

  await client.delete(id);
  expect(await waitingFor(slow)).toEqual([]);
  slow.close();
});

test('a delivery outlives the worker that began it', async () => {
  const receiver = await startReceiver(silence, reply(200));
  await submit(receiver, 'Done.');
  await receiver.received(1);
  await stack.workers[0].restart('SIGKILL');
  await skipTheWait(receiver);
  const [first, second] = await receiver.received(2);
  expect(second.headers['webhook-id']).toBe(first.headers['webhook-id']);
  await nothingLeftFor(receiver);
});
