import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkRequest } from '../support/check-request.ts';
import { modelConfig } from '../support/scripted-provider.ts';
import { image, Journal, tool } from './support.ts';

/** The messages after the system prompt, once they are known to be acceptable. */
async function messagesOf(journal, overrides = {}) {
  const { messages } = await journal.prompt(overrides);
  expect(checkRequest({ messages })).toBeUndefined();
  return messages.slice(1);
}

const contentsOf = async (journal) => (await messagesOf(journal)).map(({ content }) => content);
const systemOf = async (journal) => (await journal.prompt()).messages[0].content;
const imagesIn = (messages) => JSON.stringify(messages).match(/(?<=base64,)\w+/g) ?? [];
const withImage = (id) => [
  { type: 'text', text: 'Look' },
  { type: 'image', image: image(id) },
];

describe('the system prompt', () => {
  test('tells of the workspace, the sandbox and unknown results', async () => {
    const system = await systemOf(new Journal().start('Go'));
    expect(system).toMatch(/\[unknown\].*# Workspace.*sandbox/s);
    expect(system).not.toMatch(/subagent|JSON Schema|undefined|false/);
  });

  test("tells of the task's own settings", async () => {
    const settings = {
      instructions: 'Speak French.',
      output_schema: { type: 'array' },
      parent: {},
      workspace: undefined,
    };
    const journal = new Journal(modelConfig(), settings);
    journal.setup = { tools: [] };
    const system = await systemOf(journal.start('Go'));
    expect(system).toMatch(/no workspace.*subagent.*Speak French.*{"type":"array"}/s);
    expect(system).not.toContain('sandbox');
  });

  test('stays the same when the setup changes, until the next compaction', async () => {
    const journal = new Journal();
    journal.setup.guidance = 'Use tabs.';
    const before = await systemOf(journal.start('Go'));
    const setup = { ...journal.setup, guidance: 'Use spaces.', tools: [tool('edit')] };
    journal.add('context.configured', { setup });
    expect(await systemOf(journal)).toBe(before);
    expect(await contentsOf(journal)).toEqual(['Go', expect.stringContaining('Use spaces.')]);
    expect((await journal.prompt()).tools).toBe(setup.tools);

    journal.add('context.compacted', { summary: 'So far', keep_from: 1, setup });
    expect(await systemOf(journal)).toContain('Use spaces.');
    expect(await contentsOf(journal)).toEqual([expect.stringContaining('So far'), 'Go']);
  });
});

describe('a round', () => {
  test('has its results in call order, then their images, then whatever came between', async () => {
    const journal = new Journal().start('Go');
    const [first, second, third] = journal.reply({ calls: [{}, {}, {}] });
    journal.result(third, 'No', { status: 'denied' });
    journal.steer('Hurry');
    journal.result(second, 'Two', { images: [image('b')] });
    journal.result(first, '', { images: [image('a')] });

    const messages = await messagesOf(journal);
    expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'tool', 'tool', 'user', 'user']);
    expect(messages.slice(2, 5).map(({ content }) => content)).toEqual(['(no output)', 'Two', '[denied] No']);
    expect(imagesIn(messages[5])).toEqual(['a', 'b']);
    expect(messages[6].content).toBe('Hurry');
  });

  test('gets a new id for a call whose id is taken or foreign', async () => {
    const journal = new Journal().start('Go');
    journal.round('One', { calls: [{ id: 'functions.read:0' }] });
    journal.round('Two', { calls: [{ id: 'functions.read:0' }] });
    journal.round('Three', { calls: [{ id: 'theirs' }], model: 'other' });
    const ids = (await messagesOf(journal)).flatMap((message) => message.tool_call_id ?? []);
    expect(ids.join(' ')).toMatch(/^functions.read:0 \w{9} \w{9}$/);
  });

  test('gives echoes back only to the model that they came from', async () => {
    const journal = new Journal().start('Go');
    const echoes = { echo: { reasoning_content: 'Hm' }, calls: [{ echo: { extra_content: 'signed' } }] };
    journal.round('One', echoes);
    journal.round('Two', { ...echoes, model: 'other' });
    const [, own, , foreign] = await messagesOf(journal);
    expect(own).toMatchObject({ reasoning_content: 'Hm', tool_calls: [{ extra_content: 'signed' }] });
    expect(JSON.stringify(foreign)).not.toMatch(/Hm|signed/);
  });

  test('cannot fill a small window with one result', async () => {
    const journal = new Journal(modelConfig({ context_tokens: 4000 })).start('Go');
    journal.round(`Start ${'😀'.repeat(12_000)} end`);
    expect((await contentsOf(journal)).at(-1)).toMatch(/^Start 😀.*ask for a smaller part.*😀 end$/su);
    expect((await journal.prompt()).estimatedTokens).toBeLessThan(2000);
  });
});

describe('a turn that did not finish', () => {
  test('keeps its text, and the next turn is told', async () => {
    const journal = new Journal().start('One');
    journal.reply({ text: 'So fa', cut: 'stop' });
    journal.end('CANCELLED');
    expect(await contentsOf(journal.start('Two'))).toEqual(['One', 'So fa', expect.stringMatching(/stopped/), 'Two']);
  });

  test('goes on without a word of the failure when it is retried', async () => {
    const journal = new Journal().start('One');
    journal.reply({ text: '\n', reasoning: 'Hm', cut: 'length' });
    journal.end('FAILED');
    journal.add('turn.retried');
    expect(await contentsOf(journal)).toEqual(['One']);
    journal.reply({ text: 'Half', cut: 'length' });
    expect(await contentsOf(journal)).toEqual(['One', 'Half', expect.stringContaining('cut off')]);
  });
});

describe('images', () => {
  test('are loaded once', async () => {
    const journal = new Journal().start(withImage('a'));
    await journal.prompt();
    expect(imagesIn(await messagesOf(journal))).toEqual(['a']);
    expect(journal.imagesLoaded).toEqual(['a']);
  });

  test('become words for a model without vision', async () => {
    const how = { model: modelConfig({ vision: false }) };
    const journal = new Journal().start(withImage('a'));
    expect((await messagesOf(journal, how))[0].content).toMatch(/^Look\n\n.*image is left out/);
    expect(journal.imagesLoaded).toEqual([]);
  });

  test('that were rejected stay out, while later ones are sent', async () => {
    const journal = new Journal().start(withImage('bad'));
    journal.add('model.failed', { error: { code: 'image_rejected' } });
    journal.reply({ text: 'I cannot see it.' });
    journal.add('model.failed', { error: { code: 'model_error' } });
    expect(imagesIn(await messagesOf(journal.start(withImage('good'))))).toEqual(['good']);
  });

  test('come back when leaving them out did not help', async () => {
    const journal = new Journal().start(withImage('a'));
    for (const code of ['image_rejected', 'model_error']) journal.add('model.failed', { error: { code } });
    expect(imagesIn(await messagesOf(journal))).toEqual(['a']);
  });
});

test('whatever happens, each request is well formed and starts with the one before', async () => {
  const text = fc.string({ unit: fc.constantFrom('a', ' ', '\0', '\ud83d', '😀'), maxLength: 4 });
  const call = fc.record({
    id: fc.constantFrom('a', 'b', 'c d', '\0'),
    name: fc.constantFrom('read', 'functions.read<|call|>', ''),
    arguments: fc.record({ path: text }),
  });
  const step = fc.record({
    text,
    calls: fc.array(call, { maxLength: 3 }),
    answered: fc.nat(3),
    pictured: fc.boolean(),
    next: fc.constantFrom('nothing', 'steer', 'note', 'guidance', 'COMPLETED', 'CANCELLED', 'FAILED'),
  });

  const property = fc.asyncProperty(fc.array(step, { maxLength: 8 }), async (steps) => {
    const journal = new Journal().start('Go');
    let before = [];
    for (const { text, calls, answered, pictured, next } of steps) {
      for (const made of journal.reply({ text, calls }).reverse().slice(0, answered)) {
        journal.result(made, text, { images: pictured ? [image('a')] : [] });
      }
      if (next === 'steer') journal.steer(`Also${text}`);
      else if (next === 'note') journal.add('context.noted', { text });
      else if (next === 'guidance') journal.add('context.configured', { setup: { ...journal.setup, guidance: text } });
      else if (next !== 'nothing') {
        journal.end(next);
        journal.start(`Next${text}`);
      }
      const messages = await messagesOf(journal);
      expect(JSON.stringify(messages.slice(0, before.length))).toBe(JSON.stringify(before));
      // Another worker, with nothing memoised, sends the same.
      expect(await messagesOf(journal, { events: structuredClone(journal.all) })).toEqual(messages);
      // A cue to go on stands only until something else follows the reply.
      before = /Go on/.test(messages.at(-1).content) ? messages.slice(0, -1) : messages;
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 100 });
});
