import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readUIMessageStream, validateUIMessages } from 'ai';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call, gate, holding, together, UNTIL_GO } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { Chat, transportTo } from './use-chat-client.ts';

const { stack, model, client } = await sceneStack();

const LOCATE = { name: 'locate', description: 'Where the user is.', parameters: { type: 'object' } };

const newChat = (body = {}, options = {}) => new Chat({ transport: transportTo(stack, body), ...options });
const stored = async (id) => (await stack.request('GET', `/v1/tasks/${id}/turns?format=ui`)).body.data;
const reload = async ({ id }, options = {}) => newChat({}, { id, messages: await stored(id), ...options });
const shows = (chat, line) => until(() => chat.outline.includes(line), `the chat to show "${line}"`);
const said = (id, text) => ({ id, role: 'user', parts: [{ type: 'text', text }] });
const post = (body, headers = {}) => stack.request('POST', '/v1/chat', body, headers);

async function imagePart(side) {
  const red = sharp({ create: { width: side, height: side, channels: 3, background: 'red' } });
  const url = `data:image/png;base64,${(await red.png().toBuffer()).toString('base64')}`;
  return { type: 'file', mediaType: 'image/png', url };
}

/** A reply that stops between its two halves until the test says. */
function halting(first, second) {
  const { opened, open } = gate();
  const rest = opened.then(() => second);
  return { reply: () => holding(first, rest), goOn: open };
}

/** Waits for the chat to rest in `phase`. What it then holds must be what a reload would give. */
async function rests(chat, phase = 'COMPLETED') {
  await until(() => chat.error || (chat.status === 'ready' && chat.lastMessage.metadata.phase === phase), phase);
  if (phase !== 'FAILED') expect(chat.error).toBeUndefined();
  const messages = await stored(chat.id);
  expect(chat.messages).toEqual(messages);
  await validateUIMessages({ messages });
}

describe.concurrent('a chat', () => {
  test('streams reasoning, text and tools, takes options, and goes on with a follow-up', async () => {
    const { reply, goOn } = halting('It is ', 'done.');
    const { input, requests } = model.add(
      { reasoning: 'Try it.', text: 'Running.', ...call('shell', { command: `echo early; ${UNTIL_GO}` }) },
      call('read', { path: 'missing' }),
      reply,
      'You are welcome.',
    );
    const chat = newChat({ instructions: 'Be brief.', metadata: { page: 'help' }, workspace: { name: 'options' } });
    void chat.sendMessage({ text: input });
    await shows(chat, 'tool-shell: output-available');
    expect(chat.part('output-available')).toMatchObject({ output: 'early\n', preliminary: true });
    await stack.request('PUT', '/v1/workspaces/options/files/go', '');
    await shows(chat, 'text: It is ');
    goOn();
    await rests(chat);
    expect(chat.outline).toEqual([
      ...['step-start', 'reasoning: Try it.', 'text: Running.', 'tool-shell: output-available'],
      ...['step-start', 'tool-read: output-error', 'step-start', 'text: It is done.'],
    ]);
    expect(JSON.stringify(requests[0].body.messages[0])).toContain('Be brief.');
    expect(await client.get(chat.id)).toMatchObject({ output: 'It is done.', metadata: { page: 'help' } });

    await chat.sendMessage({ text: 'Thanks' });
    await rests(chat);
    expect(chat.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user', 'assistant']);
    expect(chat.outline).toEqual(['step-start', 'text: You are welcome.']);
  });

  test('shows the model an image, and gives it back after a reload', async () => {
    const file = await imagePart(8);
    const { input, requests } = model.add('Red.');
    const chat = newChat();
    await chat.sendMessage({ text: input, files: [file] });
    await rests(chat);
    expect(requests[0].body.messages.at(-1).content).toContainEqual({
      type: 'image_url',
      image_url: { url: file.url },
    });
  });

  test('asks for approvals one after another, also across a reload', async () => {
    const append = (word) => call('shell', { command: `echo ${word} >> log` });
    const { input, requests } = model.add(together(append('one'), append('two')), 'Half done.');
    const first = newChat({ permissions: { shell: 'ask' } });
    await first.sendMessage({ text: input });
    await rests(first, 'WAITING_APPROVAL');

    const chat = await reload(first);
    await chat.decide({ approved: true });
    await shows(chat, 'tool-shell: output-available');
    await rests(chat, 'WAITING_APPROVAL');
    await chat.decide({ approved: false, reason: 'Enough.' });
    await rests(chat);
    expect(chat.outline.slice(1, 3)).toEqual(['tool-shell: output-available', 'tool-shell: output-denied']);
    expect(requests[1].results[1]).toContain('Enough.');
    expect(readFileSync(join((await client.get(chat.id)).workspace.path, 'log'), 'utf8')).toBe('one\n');
  });

  test('runs a client tool once, after its approval, even if the answer is replayed', async () => {
    const { reply, goOn } = halting('In ', 'Oslo.');
    const { input, requests } = model.add(call('locate'), reply);
    const handed = [];
    const onToolCall = ({ toolCall: { toolCallId, toolName } }) => {
      handed.push(toolName);
      void chat.addToolOutput({ toolCallId, output: { city: 'Oslo' } });
    };
    const chat = newChat({ tools: [LOCATE], permissions: { locate: 'ask' } }, { onToolCall });
    await chat.sendMessage({ text: input });
    expect(handed).toEqual([]);
    await chat.decide({ approved: true });
    await shows(chat, 'text: In ');
    const other = await reload(chat, { onToolCall });
    void other.resumeStream();
    await until(() => other.status === 'streaming', 'the replay');
    goOn();
    await Promise.all([rests(chat), rests(other)]);
    expect(handed).toEqual(['locate']);
    expect(requests[1].results).toEqual(['{"city":"Oslo"}']);
    expect(chat.part('output-available').output).toEqual({ city: 'Oslo' });
  });

  test("answers a question, and reports a client tool's error", async () => {
    const questions = [{ text: 'Which?', options: ['a', 'b'] }];
    const { input, requests } = model.add(call('ask_user', { questions }), call('locate'), 'Fine.');
    const chat = newChat({ tools: [LOCATE] });
    await chat.sendMessage({ text: input });
    await rests(chat, 'WAITING_USER');
    const question = chat.part('input-available');
    expect(question).toMatchObject({ type: 'tool-ask_user', input: { questions } });
    await chat.addToolOutput({ toolCallId: question.toolCallId, output: { answers: ['b'] } });
    await shows(chat, 'tool-locate: input-available');
    const { toolCallId } = chat.part('input-available');
    await chat.addToolOutput({ toolCallId, state: 'output-error', errorText: 'No signal.' });
    await rests(chat);
    expect(requests[2].results).toEqual(['Q: Which?\nA: b', expect.stringContaining('No signal.')]);
  });

  test("puts a subagent's approval to the person", async () => {
    const child = model.add(call('shell', { command: 'echo below' }), ({ results }) => results[0]);
    const { input } = model.add(call('spawn_agent', { task: child.input }), ({ results }) => results[0].trim());
    const chat = newChat({ permissions: { shell: 'ask' } });
    await chat.sendMessage({ text: input });
    await rests(chat, 'WAITING_APPROVAL');
    await chat.decide({ approved: true });
    await rests(chat);
    expect(chat.outline.at(-1)).toBe('text: below');
  });

  test('regenerates and edits, and the model forgets what was replaced', async () => {
    const { input, requests } = model.add('First.', 'Second.', 'Second again.', 'First anew.');
    const chat = newChat();
    await chat.sendMessage({ text: input });
    await chat.sendMessage({ text: 'More' });
    await chat.regenerate();
    await rests(chat);
    expect([chat.messages.length, chat.outline.at(-1)]).toEqual([4, 'text: Second again.']);
    expect(requests[2].body.messages).toEqual(requests[1].body.messages);

    await chat.sendMessage({ text: `${input} edited`, messageId: chat.messages[0].id });
    await rests(chat);
    expect([chat.messages.length, chat.outline.at(-1)]).toEqual([2, 'text: First anew.']);
    expect(requests[3].body.messages.slice(1)).toEqual([{ role: 'user', content: `${input} edited` }]);
  });

  test("withdraws a provider's broken reply, and puts a jumbled one in order", async () => {
    const [cut, rest] = [gate(), gate()];
    async function* broken() {
      yield 'Wrong';
      await cut.opened;
      throw new Error('Cut off');
    }
    async function* jumbled() {
      yield* ['One ', { reasoning: 'Hm.' }, 'two'];
      await rest.opened;
    }
    const chat = newChat();
    void chat.sendMessage({ text: model.add(broken, jumbled).input });
    await shows(chat, 'text: Wrong');
    cut.open();
    await shows(chat, 'text: two');
    rest.open();
    await rests(chat);
    expect(chat.outline).toEqual(['step-start', 'reasoning: Hm.', 'text: One two']);
  });

  test('answers several client tools of one round, among calls that the server runs', async () => {
    const round = together(call('locate', { n: 1 }), call('list'), call('locate', { n: 2 }), call('locate', { n: 3 }));
    const { input, requests } = model.add(round, 'All in.');
    const onToolCall = ({ toolCall }) =>
      void chat.addToolOutput({ toolCallId: toolCall.toolCallId, output: toolCall.input.n });
    const chat = newChat({ tools: [LOCATE] }, { onToolCall });
    await chat.sendMessage({ text: input });
    await rests(chat);
    expect(requests[1].results).toEqual(['1', expect.any(String), '2', '3']);
  });

  test('reports a failure, and follows the retry', async () => {
    const { reply, goOn } = halting('Back', '.');
    const { input } = model.add({ status: 400, error: 'No such thing' }, reply);
    const chat = newChat();
    await chat.sendMessage({ text: input });
    await rests(chat, 'FAILED');
    expect(chat.error.message).toContain('No such thing');
    await stack.request('POST', `/v1/tasks/${chat.id}/retry`);
    void chat.resumeStream();
    await shows(chat, 'text: Back');
    goOn();
    await rests(chat);
  });

  test('keeps what was said before a steer and before a new message', async () => {
    const { input } = model.add(
      () => holding('Going left'),
      () => holding('Going right'),
      'Stopped.',
    );
    const chat = newChat();
    void chat.sendMessage({ text: input });
    await shows(chat, 'text: Going left');
    await stack.request('POST', `/v1/tasks/${chat.id}/steer`, { input: 'Right!' });
    await shows(chat, 'text: Going right');
    await chat.stop();
    await chat.sendMessage({ text: 'Never mind' });
    expect(chat.outline).toEqual(['step-start', 'text: Stopped.']);
    const [, stopped, ...later] = await stored(chat.id);
    expect(later).toEqual(chat.messages.slice(2));
    expect(stopped.metadata.phase).toBe('CANCELLED');
    const types = stopped.parts.map(({ type, text }) => text ?? type);
    expect(types).toEqual(['step-start', 'Going left', 'steering-message', 'step-start', 'Going right']);
  });

  test('ends when its turn is cancelled or its task deleted', async () => {
    const [waiting, deleted] = [newChat({ permissions: { shell: 'ask' } }), newChat()];
    await waiting.sendMessage({ text: model.add(call('shell', { command: 'true' })).input });
    await stack.request('POST', `/v1/tasks/${waiting.id}/cancel`);
    await waiting.decide({ approved: true });
    await rests(waiting, 'CANCELLED');
    expect(waiting.outline).toEqual(['step-start', 'tool-shell: output-denied']);

    const sent = deleted.sendMessage({ text: model.add(() => holding('Soon gone')).input });
    await shows(deleted, 'text: Soon gone');
    await stack.request('DELETE', `/v1/tasks/${deleted.id}`);
    await sent;
    expect(deleted.status).toBe('ready');
  });

  test('takes a repeated request once, and keeps to its owner', async () => {
    const { input, requests } = model.add('Once.', 'Twice.');
    const body = { id: 'owned', messages: [said('m1', input)] };
    const ann = { 'Holdfast-Owner': 'ann' };
    const first = await post(body, ann);
    expect(first.headers.get('x-vercel-ai-ui-message-stream')).toBe('v1');
    expect(first.body).toMatch(/data: \[DONE\]\n\n$/);
    expect((await post(body, ann)).body).toContain('Once.');
    const again = () => post({ ...body, trigger: 'regenerate-message' }, { ...ann, 'Idempotency-Key': 'k' });
    expect([(await again()).body, (await again()).body]).toEqual(Array(2).fill(expect.stringContaining('Twice.')));
    expect(requests).toHaveLength(2);
    expect((await post(body, { ...ann, 'Idempotency-Key': 'k' })).status).toBe(409);
    expect((await post(body, { 'Holdfast-Owner': 'bob' })).status).toBe(404);
  });

  test('gives one answer to copies of its first request that arrive together', async () => {
    const { input, requests } = model.add('Once.', 'Twice.');
    // Shrinking the image keeps each copy busy between finding no task and making one.
    const message = said('m1', input);
    const parts = [...message.parts, await imagePart(2500)];
    const body = { id: 'doubled', messages: [{ ...message, parts }] };
    const answers = await Promise.all([post(body), post(body), post(body)]);
    expect(answers.map((answer) => answer.body)).toEqual(Array(3).fill(expect.stringContaining('Once.')));
    expect(requests).toHaveLength(1);
  });

  test.for([
    ['the last must be', 400, { messages: [] }],
    ['must not be empty', 400, { messages: [said('m', ' ')] }],
    ['modle', 400, { messages: [said('m', 'Hi')], modle: 'x' }],
    ['is not configured', 400, { messages: [said('m', 'Hi')], model: 'x' }],
    ['upload', 400, { messages: [{ ...said('m'), parts: [{ type: 'file', mediaType: 'a/b', url: 'data:a/b,' }] }] }],
    ['new chat', 404, { messages: [said('m', 'Hi'), { ...said('a', 'Yes?'), role: 'assistant' }, said('n', 'So')] }],
  ])('refuses a bad request with "%s"', async ([message, status, body]) => {
    expect(await post({ id: 'refused', ...body })).toMatchObject({
      status,
      body: { error: { message: expect.stringContaining(message) } },
    });
    expect((await stack.request('GET', '/v1/tasks/refused')).status).toBe(404);
  });
});

test('a killed worker, a reload and a restarted API leave one clean answer', async () => {
  const { reply, goOn } = halting('The real ', 'answer.');
  const { input } = model.add(call('shell', { command: 'echo once' }), () => holding('A false start'), reply);
  const transport = transportTo(stack);
  const chat = newChat();
  expect(await transport.reconnectToStream({ chatId: chat.id })).toBeNull();
  void chat.sendMessage({ text: input });
  await shows(chat, 'text: A false start');
  expect(await transport.reconnectToStream({ chatId: chat.id, headers: { 'Holdfast-Owner': 'bob' } })).toBeNull();

  const [raw, read] = (await transport.reconnectToStream({ chatId: chat.id })).tee();
  const types = [];
  let replayed: unknown;
  raw.pipeTo(new WritableStream({ write: ({ type }) => void types.push(type) })).catch(() => {});
  void (async () => {
    for await (const message of readUIMessageStream({ stream: read })) replayed = message;
  })();
  await stack.workers[0].restart();
  await shows(chat, 'text: The real ');
  await expect.poll(() => replayed, { timeout: 30_000 }).toEqual(chat.lastMessage);
  expect(types).toContain('reset-step');

  await stack.api.restart('SIGTERM');
  await until(() => chat.status === 'error', 'the chat to notice that it was cut off');
  const reloaded = await reload(chat);
  for (const each of [chat, reloaded]) void each.resumeStream();
  await until(() => [chat, reloaded].every(({ status }) => status === 'streaming'), 'both to resume');
  goOn();
  await Promise.all([rests(chat), rests(reloaded)]);
  expect(chat.outline).toEqual(['step-start', 'tool-shell: output-available', 'step-start', 'text: The real answer.']);
  expect(await transport.reconnectToStream({ chatId: chat.id })).toBeNull();
});
