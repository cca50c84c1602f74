import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import {
  call,
  ended,
  gate,
  holding,
  lastTurn,
  outline,
  partWhere,
  pendingDecision,
  together,
  UNTIL_GO,
  watch,
} from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const { stack, model, client } = await sceneStack();

const streaming = (id) => partWhere(client, id, ({ partial }) => partial);
const running = (id) => partWhere(client, id, ({ status }) => status === 'running');
const requestsOf = async (id) => (await client.turns(id)).data.map(({ request, phase }) => `${request.text} ${phase}`);
const userTexts = (request) =>
  request.body.messages.filter(({ role }) => role === 'user').map(({ content }) => content);

describe('a steer', () => {
  test('interrupts a model that is only writing, and keeps what it wrote', async () => {
    const { input, requests } = model.add(holding('Going left'), 'Going right.');
    const { id } = await client.submit({ input });
    await streaming(id);
    const hungUp = requests[0].signal;
    await client.steer(id, 'go right');
    expect(await ended(client, id)).toMatchObject({ phase: 'COMPLETED', output: 'Going right.', recoveries: 0 });
    expect(await outline(client, id)).toEqual(['text: Going left', 'steer: go right', 'text: Going right.']);
    expect(hungUp.aborted).toBe(true);
  });

  test('waits for a call that the model has begun, and for its result', async () => {
    const rest = gate();
    async function* beginsCall() {
      yield call('shell', { command: UNTIL_GO });
      yield 'Working.';
      await rest.opened;
    }
    const { input } = model.add(beginsCall(), 'Done.');
    const { id, workspace } = await client.submit({ input });
    await streaming(id);
    await client.steer(id, 'one');
    rest.open();
    await running(id);
    await client.steer(id, 'two');
    expect((await lastTurn(client, id)).steers).toMatchObject([{ text: 'one' }, { text: 'two' }]);
    await client.writeFile(workspace.name, 'go', '');
    await ended(client, id);
    expect(await outline(client, id)).toEqual([
      'text: Working.',
      'tool: shell ok',
      'steer: one',
      'steer: two',
      'text: Done.',
    ]);
  });

  test('waits for a pending decision', async () => {
    const { input } = model.add(call('list'), 'Done.');
    const { id } = await client.submit({ input, permissions: { list: 'ask' } });
    const decision = await pendingDecision(client, id);
    expect(await client.steer(id, 'meanwhile')).toMatchObject({ phase: 'WAITING_APPROVAL' });
    await client.decide(id, decision.id, { approve: true });
    await ended(client, id);
    expect(await outline(client, id)).toEqual(['tool: list ok', 'steer: meanwhile', 'text: Done.']);
  });

  test('in a burst across turn ends and continue-as-new arrives once, in order', async () => {
    let count = 0;
    const { input, requests } = model.add(() => (++count > 30 ? 'Done.' : call('list')));
    const { id } = await client.submit({ input });
    const sent = [];
    while (count < 40) {
      sent.push(`steer ${sent.length}`);
      await client.steer(id, sent.at(-1));
      await until(async () => ((await lastTurn(client, id)).steers?.length ?? 0) < 3, 'steers to be taken');
    }
    await ended(client, id);
    const { data: turns } = await client.turns(id);
    const shown = turns.flatMap(({ request, parts }) => [request, ...parts.filter(({ type }) => type === 'steer')]);
    expect(shown.map(({ text }) => text)).toEqual([input, ...sent]);
    expect(userTexts(requests.at(-1)).filter((text) => text.startsWith('steer'))).toEqual(sent);
    expect((await client.history(id)).data.map(({ runs, ...turn }) => turn)).toEqual(turns);
  });
});

describe('queued messages', () => {
  test('are refused without queue, and otherwise listed, withdrawn, and run in order', async () => {
    const rest = gate();
    const { input } = model.add(
      holding(
        'First',
        rest.opened.then(() => '.'),
      ),
      'Next.',
    );
    const { id } = await client.submit({ input });
    const refused = await stack.request('POST', `/v1/tasks/${id}/messages`, { input: 'plain' });
    expect(refused).toMatchObject({
      status: 409,
      body: { error: { message: expect.stringMatching(/queue.*\/steer/) } },
    });

    for (const text of ['a', 'b', 'c']) await client.send(id, text, { queue: true });
    const { data: queue } = await client.queue(id);
    expect(queue).toMatchObject([{ text: 'a', paused: false }, { text: 'b' }, { text: 'c' }]);
    await client.withdraw(id, queue[1].id);
    rest.open();
    expect(await client.wait(id)).toMatchObject({ phase: 'COMPLETED', queued: 0 });
    expect(await requestsOf(id)).toEqual([`${input} COMPLETED`, 'a COMPLETED', 'c COMPLETED']);
  });

  test('pause after a cancel, until they are resumed', async () => {
    const { input } = model.add(holding('First'), 'Next.');
    const { id } = await client.submit({ input });
    await streaming(id);
    await client.send(id, 'later', { queue: true });
    await client.cancel(id);
    expect(await ended(client, id)).toMatchObject({ phase: 'CANCELLED', queued: 1 });
    expect((await client.queue(id)).data).toMatchObject([{ paused: true }]);
    await client.resumeQueue(id);
    await ended(client, id);
    expect(await requestsOf(id)).toEqual([`${input} CANCELLED`, 'later COMPLETED']);
  });

  test('are not paused by a cancel that came before them', async () => {
    const { id } = await client.submit({ input: model.add(holding('First'), 'Next.').input });
    await streaming(id);
    await stack.workers[0].kill('SIGSTOP');
    await client.cancel(id);
    const sent = await client.send(id, 'instead', { queue: true });
    await stack.workers[0].kill('SIGCONT');
    expect(sent.phase).toBe('CANCELLING');
    expect(await client.wait(id)).toMatchObject({ phase: 'COMPLETED', output: 'Next.' });
  });

  test('are bounded', async () => {
    const { id } = await client.submit({ input: model.add(holding('Busy')).input });
    const send = () => stack.request('POST', `/v1/tasks/${id}/messages`, { input: 'more', queue: true });
    const statuses = (await Promise.all(Array.from({ length: 101 }, send))).map(({ status }) => status);
    expect(statuses.sort()).toEqual([...Array(100).fill(202), 429]);
    await client.delete(id);
  });
});

describe('a cancel', () => {
  test('stops the stream and keeps the text so far', async () => {
    const { input, requests } = model.add(holding('So far'));
    const { id } = await client.submit({ input });
    await streaming(id);
    const hungUp = requests[0].signal;
    expect(await client.cancel(id)).toMatchObject({ phase: 'CANCELLING' });
    expect(await ended(client, id)).toMatchObject({ phase: 'CANCELLED', recoveries: 0 });
    expect((await lastTurn(client, id)).parts).toEqual([{ type: 'text', text: 'So far' }]);
    await until(() => hungUp.aborted, 'the provider to be hung up on');
  });

  test('during a tool gives every call one result, and the next message works', async () => {
    const { input } = model.add(
      together(
        call('shell', { command: `echo begun; ${UNTIL_GO}; touch finished` }),
        call('write', { path: 'never', content: '' }),
      ),
      call('shell', { command: 'touch go; sleep 0.2; ls' }),
      ({ results }) => results[0],
    );
    const { id } = await client.submit({ input });
    await partWhere(client, id, ({ output }) => output);
    await client.cancel(id);
    await ended(client, id);
    expect((await lastTurn(client, id)).parts).toMatchObject([
      { status: 'cancelled', output: expect.stringContaining('begun') },
      { status: 'cancelled' },
    ]);
    await client.send(id, 'what is there?');
    expect((await ended(client, id)).output.trim()).toBe('go');
  });

  test('never stops a turn that it does not name', async () => {
    const { id, turn } = await client.submit({ input: model.add('One.', holding('Two')).input });
    await ended(client, id);
    await expect(client.cancel(id)).rejects.toMatchObject({ status: 409 });
    await client.send(id, 'next');
    await expect(client.cancel(id, { turn })).rejects.toMatchObject({ status: 409 });
    await client.cancel(id);
  });
});

describe('rewind and delete', () => {
  test('rewind drops a turn and the later ones from the chat and from the model, and keeps files', async () => {
    const { input, requests } = model.add(
      'One.',
      call('write', { path: 'kept', content: 'x' }),
      'Two.',
      holding('Three'),
      'Four.',
    );
    const { id, workspace } = await client.submit({ input });
    const watcher = watch(client, id);
    await ended(client, id);
    const second = await client.send(id, 'second');
    await ended(client, id);
    await client.send(id, 'third');
    await streaming(id);

    expect(await client.rewind(id, { turn: second.turn })).toMatchObject({ phase: 'COMPLETED', output: 'One.' });
    await client.send(id, 'instead');
    await ended(client, id);
    expect(userTexts(requests.at(-1))).toEqual([input, 'instead']);
    expect(existsSync(join(workspace.path, 'kept'))).toBe(true);
    const { data: turns } = await client.turns(id);
    expect(turns).toHaveLength(2);
    await expect.poll(() => watcher.turns).toEqual(turns);
    expect((await client.history(id)).data.map(({ runs, ...turn }) => turn)).toEqual(turns);

    expect(await client.rewind(id)).toMatchObject({ phase: 'IDLE' });
    await expect.poll(() => watcher.turns).toEqual([]);
    watcher.stop();
  });

  test('delete stops the task, removes its own workspace but not a named one, and frees its id', async () => {
    const own = await client.submit({ id: 'reused', input: model.add(call('shell', { command: UNTIL_GO })).input });
    const named = await client.submit({ input: 'hello', workspace: { name: 'shared' } });
    const watcher = watch(client, own.id);
    await Promise.all([running(own.id), ended(client, named.id)]);
    await Promise.all([client.delete(own.id), client.delete(named.id)]);
    expect(existsSync(own.workspace.path)).toBe(false);
    expect(existsSync(named.workspace.path)).toBe(true);
    await expect(client.get(own.id)).rejects.toMatchObject({ status: 404 });
    await until(() => watcher.events.at(-1)?.type === 'task.deleted', 'the stream to say so');

    await client.submit({ id: 'reused', input: 'fresh' });
    await ended(client, 'reused');
    expect((await client.history('reused')).data).toMatchObject([{ request: { text: 'fresh' }, runs: [{ run: 1 }] }]);
  });
});

test('signals sent by hand do what the API does, and malformed ones harm nothing', async () => {
  const { input } = model.add(holding('Left'), call('list'), holding('Last'));
  const { id } = await client.submit({ input, permissions: { list: 'ask' } });
  const signal = (name, payload, ...flags) => {
    const args = [
      'workflow',
      'signal',
      '-w',
      id,
      '--name',
      name,
      ...(payload === undefined ? [] : ['--input', JSON.stringify(payload)]),
    ];
    return promisify(execFile)('temporal', [...args, ...flags], { env: stack.env });
  };
  await streaming(id);
  await Promise.all([
    signal('steer', 'bare text'),
    signal('steer', { input: 7 }),
    signal('decision'),
    signal('cancel', {}, '--input-meta', 'encoding=binary/unknown'),
    signal('cancel', [1]),
  ]);
  await signal('steer', { id: 'by-hand', input: 'right' });
  await signal('steer', { id: 'by-hand', input: 'right' });

  const decision = await pendingDecision(client, id);
  await signal('decision', { id: decision.id, answers: ['wrong shape'] });
  await signal('decision', { id: decision.id, approve: true, by: 'operator' });
  await streaming(id);
  await signal('cancel');
  expect(await ended(client, id)).toMatchObject({ phase: 'CANCELLED', recoveries: 0 });
  expect(await outline(client, id)).toEqual(['text: Left', 'steer: right', 'tool: list ok', 'text: Last']);
  expect((await lastTurn(client, id)).parts[2].decision.answer).toEqual({ approve: true, by: 'operator' });
});
