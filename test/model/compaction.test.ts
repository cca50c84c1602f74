import { describe, expect, test } from 'vitest';
import { compact, needsCompaction } from '../../src/model/compaction.ts';
import { checkRequest } from '../support/check-request.ts';
import { modelConfig, scriptedProvider } from '../support/scripted-provider.ts';
import { Journal } from './support.ts';

const SMALL = { context_tokens: 4000 };
const filler = (tokens) => 'words '.repeat(Math.ceil((tokens * 3.5) / 6));
const tokensOf = (messages) => Buffer.byteLength(messages.map(({ content }) => content).join('')) / 3.5;
const isDue = async (journal) => needsCompaction(await journal.prompt(), journal.model);

async function journalWith(script, settings = SMALL) {
  const { model, requests } = await scriptedProvider(script, settings);
  return { journal: new Journal(model), requests };
}

async function runCompaction(journal, overflowed = false) {
  const compaction = await compact({ ...journal.inputs, signal: new AbortController().signal, overflowed });
  if (compaction) journal.add('context.compacted', { ...compaction, setup: journal.setup });
  return compaction;
}

function addRounds(journal, count, tokens) {
  for (let n = 0; n < count; n++) journal.round(`result-${n}. ${filler(tokens)}`);
}

describe('is due', () => {
  const afterCount = (input_tokens, model = modelConfig()) => {
    const journal = new Journal(model).start('Go');
    addRounds(journal, 4, 15_000);
    journal.round('Short', { usage: { input_tokens, output_tokens: 5 } });
    return journal;
  };

  test("by the provider's count", async () => {
    expect(await isDue(afterCount(100_000))).toBe(false);
    expect(await isDue(afterCount(105_000))).toBe(true);
  });

  test('by the estimate, when the count is too low to be true', async () => {
    expect(await isDue(afterCount(4096, modelConfig({ context_tokens: 64_000 })))).toBe(true);
  });

  test('earlier when the reply is given more room', async () => {
    expect(await isDue(afterCount(70_000, modelConfig({ params: { max_tokens: 64_000 } })))).toBe(true);
  });

  test('never for a request that stands alone', async () => {
    const journal = new Journal(modelConfig(SMALL)).start(filler(10_000));
    expect(await isDue(journal)).toBe(false);
    expect(await runCompaction(journal, true)).toBeUndefined();
  });
});

test('a long turn stays inside a small window, with its request and steers in sight', async () => {
  const { journal, requests } = await journalWith(() => `summary-${requests.length}. ${filler(2000)}`);
  journal.start('Count the 🐑 in "every" field.');
  for (let round = 0; round < 40; round++) {
    journal.round(`result-${round}. ${filler([50, 600, 200, 14_000][round % 4])}`);
    if (round === 9) journal.steer('Skip the goats.');
    if (await isDue(journal)) await runCompaction(journal);

    const { messages } = await journal.prompt();
    const text = messages.map(({ content }) => content).join('\n');
    expect(await isDue(journal)).toBe(false);
    expect(checkRequest({ messages })).toBeUndefined();
    expect(tokensOf(messages)).toBeLessThan(3200);
    expect(text.match(/Count the 🐑 in "every" field\./g)).toHaveLength(1);
    expect(text.match(/Skip the goats\./g) ?? []).toHaveLength(round < 9 ? 0 : 1);
    expect(text).toContain(`result-${round}.`);
    expect(text).not.toContain('No result was recorded');
  }
  expect(requests.length).toBeGreaterThan(3);
  for (const [n, { body, summarising, lastUser }] of requests.entries()) {
    expect(summarising && !body.tools).toBe(true);
    expect(tokensOf(body.messages)).toBeLessThan(3200);
    if (n > 0) expect(lastUser).toContain(`summary-${n}.`);
  }
});

test('between turns, the new request stays a message and the old one goes to the summariser', async () => {
  const { journal, requests } = await journalWith(() => ({ text: 'So far', usage: { input: 7, output: 3 } }));
  addRounds(journal.start('Old request'), 4, 800);
  journal.reply({ text: 'Old answer', usage: { input_tokens: 3900, output_tokens: 2 } });
  journal.end();
  journal.start('New request');

  expect(await runCompaction(journal)).toMatchObject({
    summary: 'So far',
    usage: { input_tokens: 7 * requests.length },
  });
  expect(requests[0].lastUser).toContain('User: Old request');
  const contents = (await journal.prompt()).messages.slice(1).map(({ content }) => content);
  expect(contents).toEqual([expect.stringContaining('So far'), 'Old answer', 'New request']);
  expect(await isDue(journal)).toBe(false);
});

test('a request that never fitted does not break the next turn', async () => {
  const { journal, requests } = await journalWith(() => 'So far');
  journal.start(filler(280_000)).end('FAILED');
  expect(await isDue(journal.start('Never mind'))).toBe(true);
  await runCompaction(journal);
  expect((await journal.prompt()).estimatedTokens).toBeLessThan(1000);
  expect(requests.length).toBeLessThanOrEqual(16);
});

test('a round that is too long by itself is summarised whole, in several passes', async () => {
  const { journal, requests } = await journalWith(() => 'So far');
  journal.start('Go');
  const calls = journal.reply({ calls: Array.from({ length: 10 }, () => ({})) });
  for (const [n, call] of calls.entries()) journal.result(call, `result-${n}. ${filler(900)}`);

  expect((await runCompaction(journal)).keep_from).toBe(journal.all.length);
  const transcript = requests.map(({ lastUser }) => lastUser.match(/<transcript>\n(.*)\n<\/transcript>/s)[1]).join('');
  expect(transcript.match(/result-\d\./g)).toHaveLength(10);
  expect(requests.length).toBeGreaterThan(1);
  expect((await journal.prompt()).messages.slice(1)).toMatchObject([{ role: 'user' }]);
});

test('a window that is smaller than configured is found by overflowing, and the search ends', async () => {
  const tooLong = { status: 400, error: 'the request exceeds the available context size' };
  const { journal } = await journalWith(({ body }) => (tokensOf(body.messages) > 4000 ? tooLong : 'So far'), {});
  addRounds(journal.start('Go'), 40, 500);

  const sizes = [];
  while (await runCompaction(journal, true)) sizes.push((await journal.prompt()).estimatedTokens);
  expect(sizes[0]).toBeLessThan(4000);
  expect(sizes.length).toBeLessThan(6);
});

test.each([{}, { text: 'Let me look.', calls: [{ name: 'read' }] }, { text: 'I can', finish: 'content_filter' }])(
  'excerpts stand in when the summariser answers %j',
  async (reply) => {
    const { journal } = await journalWith(() => reply);
    addRounds(journal.start('Go'), 6, 500);
    expect((await runCompaction(journal)).summary).toMatch(/^User: Go.*result-0\./s);
    expect(await isDue(journal)).toBe(false);
  },
);

test('a failure in a later pass reports what the earlier ones spent', async () => {
  const busy = { status: 429, headers: { 'retry-after': '2' } };
  const { journal, requests } = await journalWith(() =>
    requests.length === 1 ? { text: 'So far', usage: { input: 7, output: 3 } } : busy,
  );
  addRounds(journal.start('Go'), 12, 800);
  const spent = { input_tokens: 7, output_tokens: 3 };
  await expect(runCompaction(journal)).rejects.toMatchObject({ kind: 'transient', retryAfterMs: 2000, usage: spent });
});
