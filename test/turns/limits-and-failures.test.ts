import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call, ended, holding, lastTurn, outline, UNTIL_GO } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const { stack, model, client } = await sceneStack({
  config: (base_url) => ({
    models: {
      priced: { base_url, model: 'upstream-name', price: { input: 1000, output: 2000 }, params: { temperature: 0.25 } },
      small: { base_url, context_tokens: 8000 },
    },
  }),
});

const run = async (request) => ended(client, (await client.submit(request)).id);
const usage = { input: 100, output: 50 };

describe('limits', () => {
  test.each([
    ['rounds', 2, 4],
    ['tokens', 300, 600],
    ['cost_usd', 0.4, 0.8],
  ])('on %s end the turn by name, and a retry can raise them', async (name, low, high) => {
    const round = { ...call('list'), usage };
    const { input, requests } = model.add(round, round, round, { text: 'Done.', usage });
    const { id, error } = await run({ input, model: 'priced', limits: { [name]: low } });
    expect(error.code).toBe(`limit_${name}`);
    expect(await outline(client, id)).toEqual(['tool: list ok', 'tool: list ok', `error: limit_${name}`]);

    await client.retry(id, { limits: { [name]: high } });
    expect(await ended(client, id)).toMatchObject({
      phase: 'COMPLETED',
      recoveries: 0,
      usage: { input_tokens: 400, cost_usd: 0.8 },
    });
    expect(await outline(client, id)).toEqual([...Array(3).fill('tool: list ok'), 'text: Done.']);
    expect(requests[0].body).toMatchObject({ model: 'upstream-name', temperature: 0.25 });
    await expect(client.retry(id)).rejects.toMatchObject({ status: 409 });
  });

  test.concurrent.each([
    ['a command', call('shell', { command: UNTIL_GO })],
    ['a stream', holding('On and on')],
    ["a provider's wait", { status: 429, headers: { 'retry-after': '300' } }],
  ])('on seconds end the turn during %s', async (_, reply) => {
    const task = await run({ input: model.add(reply).input, limits: { seconds: 1.5 } });
    expect(task).toMatchObject({ phase: 'FAILED', error: { code: 'limit_seconds' } });
    expect(task.elapsed_ms).toBeGreaterThanOrEqual(1500);
  });
});

describe('a provider that fails', () => {
  test("for a while is waited for in plain view, and the failed attempt's usage counts", async () => {
    async function* breaksOff() {
      yield { text: 'Half an ans', usage };
      throw new Error('cut');
    }
    const slowDown = { status: 429, error: 'Slow down', headers: { 'retry-after': '2' } };
    const { id } = await client.submit({ input: model.add(breaksOff(), slowDown, { text: 'Whole.', usage }).input });
    await until(async () => (await lastTurn(client, id)).retrying?.message.includes('Slow down'), 'the wait to show');
    expect(await ended(client, id)).toMatchObject({ recoveries: 0, usage: { input_tokens: 200 } });
    expect(await outline(client, id)).toEqual(['text: Whole.']);
  });

  test('can be cancelled while it is waited for', async () => {
    const { id } = await client.submit({ input: model.add({ status: 503, headers: { 'retry-after': '500' } }).input });
    await until(async () => (await lastTurn(client, id)).retrying, 'the wait to show');
    await client.cancel(id);
    expect(await ended(client, id)).toMatchObject({ phase: 'CANCELLED' });
  });

  test.each([
    ['a wrong key', { status: 401, error: 'Incorrect API key provided' }],
    [
      'no quota',
      { status: 429, error: { error: { code: 'insufficient_quota', message: 'Incorrect billing details' } } },
    ],
    ['a wait of three days', { status: 429, error: 'Incorrect timing', headers: { 'retry-after': '259200' } }],
  ])('with %s fails the turn at once, in its own words', async (_, failure) => {
    const { input, requests } = model.add(failure);
    expect(await run({ input })).toMatchObject({
      phase: 'FAILED',
      error: { message: expect.stringContaining('Incorrect') },
    });
    expect(requests).toHaveLength(1);
  });

  test('by stopping at its output limit is not taken for an answer, and a retry gets the rest', async () => {
    const { id, error, output } = await run({
      input: model.add({ text: 'First half, ', finish: 'length' }, 'second half.').input,
    });
    expect([error.code, output]).toEqual(['output_truncated', undefined]);
    await client.retry(id);
    expect(await ended(client, id)).toMatchObject({ output: 'First half, second half.' });
  });

  test('by making only invalid calls is told why, a bounded number of times', async () => {
    const { input, requests } = model.add(call('shell', '{"command": "ec'), call('nope'), call('read', { path: 5 }));
    expect(await run({ input })).toMatchObject({ error: { code: 'invalid_tool_calls' } });
    expect(requests).toHaveLength(5);
    expect(requests[3].results).toEqual([
      expect.stringContaining('JSON'),
      expect.stringContaining('no tool named'),
      expect.stringContaining('path'),
    ]);
  });
});

describe('output_schema', () => {
  const output_schema = { type: 'object', properties: { total: { type: 'number' } }, required: ['total'] };

  test('gives output_json, after a repair', async () => {
    const { input, requests } = model.add('{"total": "five"}', '```json\n{"total": 5}\n```');
    expect(await run({ input, output_schema })).toMatchObject({ phase: 'COMPLETED', output_json: { total: 5 } });
    expect(requests[1].lastUser).toContain('total');
  });

  test('fails the turn when repairs do not help', async () => {
    const { input, requests } = model.add('No.');
    expect(await run({ input, output_schema })).toMatchObject({ error: { code: 'invalid_output' } });
    expect(requests).toHaveLength(4);
  });
});

test('an image reaches the provider and can be fetched; one that is rejected does not break the task', async () => {
  const png = await sharp({ create: { width: 8, height: 8, channels: 3, background: 'red' } })
    .png()
    .toBuffer();
  const { input, requests } = model.add({ status: 400, error: 'Could not process image' }, 'No image.');
  const { id, phase } = await run({
    input: [
      { type: 'text', text: input },
      { type: 'image', data: png.toString('base64') },
    ],
  });
  expect(phase).toBe('COMPLETED');
  expect(requests.map(({ body }) => JSON.stringify(body).includes('data:image/png'))).toEqual([true, false]);
  const [image] = (await lastTurn(client, id)).request.images;
  expect(await sharp(await (await client.image(id, image.id)).arrayBuffer()).metadata()).toMatchObject({ width: 8 });
});

describe('a long task', () => {
  test('is compacted ahead of the window with a stable prefix between, and stays readable in full', async () => {
    const ROUNDS = 60;
    let rounds = 0;
    const scene = model.add((request) => {
      if (request.summarising) return `Summary of ${scene.input}.`;
      return ++rounds > ROUNDS ? 'Done.' : call('read', { path: 'data.txt' });
    });
    await client.writeFile('long', 'data.txt', 'some words in a line\n'.repeat(60));
    const { id, ...task } = await run({ input: scene.input, model: 'small', workspace: { name: 'long' } });
    expect(task).toMatchObject({ phase: 'COMPLETED', recoveries: 0 });

    const summaries = scene.requests.filter(({ summarising }) => summarising).length;
    expect(summaries).toBeGreaterThan(2);
    for (const [index, request] of scene.requests.entries()) {
      expect(JSON.stringify(request.body).length).toBeLessThan(8000 * 4);
      const before = scene.requests[index - 1];
      if (!before || before.summarising || request.summarising) continue;
      expect(JSON.stringify(request.body.messages).startsWith(JSON.stringify(before.body.messages).slice(0, -1))).toBe(
        true,
      );
    }

    const turn = await lastTurn(client, id);
    expect(turn.parts).toHaveLength(ROUNDS + 1);
    const [{ runs, ...translated }] = (await client.history(id)).data;
    expect(translated).toEqual(turn);
    expect(runs).toHaveLength(1);
    expect(runs[0].steps.filter(({ kind }) => kind === 'tool')).toHaveLength(ROUNDS);

    const journal = [];
    for (let cursor = '0'; cursor; ) {
      const { body } = await stack.request('GET', `/v1/tasks/${id}/journal?limit=50&cursor=${cursor}`);
      journal.push(...body.data);
      cursor = body.next_cursor;
    }
    expect(journal.filter(({ type }) => type === 'context.compacted')).toHaveLength(summaries);
  });

  test('is compacted when the provider says that it is too long, or fails clearly if it cannot be', async () => {
    const tooLong = {
      status: 400,
      error: "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens.",
    };
    const scene = model.add(call('list'), call('list'), tooLong, (request) =>
      request.summarising ? `Summary of ${scene.input}.` : 'Done.',
    );
    expect(await run({ input: scene.input })).toMatchObject({ phase: 'COMPLETED' });
    expect(scene.requests[3].summarising).toBe(true);

    const { error } = await run({ input: model.add(tooLong).input });
    expect(error).toMatchObject({ code: 'context_overflow', message: expect.stringContaining('4096') });
  });
});
