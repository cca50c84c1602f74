import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call, ended, holding, lastTurn, outline, partWhere, pendingDecision, together } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const { stack, model, client } = await sceneStack();

const append = (word, id?) => ({ calls: [{ id, name: 'shell', arguments: { command: `echo ${word} >> log` } }] });
const logOf = ({ workspace }) => readFileSync(join(workspace.path, 'log'), 'utf8');
const decide = (id, decision, answer) => stack.request('POST', `/v1/tasks/${id}/decisions/${decision.id}`, answer);
const LOOKUP = {
  name: 'lookup',
  description: 'Finds an order',
  parameters: { type: 'object', properties: { order: { type: 'integer' } }, required: ['order'] },
};

describe('an approval', () => {
  test('shows the call, takes one answer, and records who gave it', async () => {
    const { input } = model.add(
      together(call('write', { path: 'log', content: 'first\n' }), append('second', 'call_1')),
      'Done.',
    );
    const { id } = await client.submit({ input, permissions: { shell: 'ask' } });
    const task = await client.wait(id);
    const [decision] = task.decisions;
    expect(task.phase).toBe('WAITING_APPROVAL');
    expect(decision).toMatchObject({
      kind: 'approval',
      tool_call_id: 'call_1',
      name: 'shell',
      arguments: { command: 'echo second >> log' },
    });
    expect((await client.workers()).data[0].tasks).not.toContain(id);

    expect(await decide(id, decision, { answers: ['yes'] })).toMatchObject({
      status: 400,
      body: { error: { code: 'invalid_answer' } },
    });
    expect(await decide(id, decision, { approve: 'yes' })).toMatchObject({ status: 400 });
    expect(await decide(id, { id: 'nonsense' }, { approve: true })).toMatchObject({ status: 404 });
    expect((await client.get(id)).decisions).toEqual([decision]);

    expect(await decide(id, decision, { approve: true, by: 'reviewer' })).toMatchObject({ status: 200 });
    expect(await decide(id, decision, { approve: true, by: 'reviewer' })).toMatchObject({ status: 200 });
    expect(await decide(id, decision, { approve: false })).toMatchObject({ status: 409 });
    expect(logOf(await ended(client, id))).toBe('first\nsecond\n');
    expect((await lastTurn(client, id)).parts[1].decision.answer).toEqual({ approve: true, by: 'reviewer' });
  });

  test('is asked again when a call id repeats; a denial tells the model why; remember lasts for the task', async () => {
    const { input, requests } = model.add(
      append('a', 'same'),
      append('b', 'same'),
      append('c', 'same'),
      'Done.',
      append('d'),
      'Done.',
    );
    const { id } = await client.submit({ input, permissions: { shell: 'ask' } });
    await client.decide(id, (await pendingDecision(client, id)).id, { approve: false, reason: 'too risky' });
    await client.decide(id, (await pendingDecision(client, id)).id, { approve: true, remember: true });
    await ended(client, id);
    expect(await outline(client, id)).toEqual([
      'tool: shell denied',
      'tool: shell ok',
      'tool: shell ok',
      'text: Done.',
    ]);
    expect(requests[1].results[0]).toContain('too risky');
    await client.send(id, 'more');
    expect(logOf(await ended(client, id))).toBe('b\nc\nd\n');
  });

  test('is needed for the network by default, and goes stale with a cancel', async () => {
    const { id } = await client.submit({ input: model.add(call('shell', { command: 'true', network: true })).input });
    const decision = await pendingDecision(client, id);
    expect(decision).toMatchObject({ permissions: ['network'], reason: expect.stringContaining('Network') });
    await client.cancel(id);
    expect(await decide(id, decision, { approve: true })).toMatchObject({ status: 409 });
    expect(await ended(client, id)).toMatchObject({ decisions: [] });
    expect(await outline(client, id)).toEqual(['tool: shell cancelled']);
  });

  test('expires if the task says so, and the wait does not count as seconds', async () => {
    const { input } = model.add(append('late'), 'Gave up.');
    const { id } = await client.submit({ input, permissions: { shell: 'ask' }, limits: { decision_seconds: 3 } });
    const decision = await pendingDecision(client, id);
    expect(decision.expires_at).toBeDefined();
    const task = await ended(client, id);
    expect(await outline(client, id)).toEqual(['tool: shell denied', 'text: Gave up.']);
    expect(await decide(id, decision, { approve: true })).toMatchObject({ status: 409 });
    expect(task.elapsed_ms).toBeLessThanOrEqual(Date.parse(task.last_activity_at) - Date.parse(task.started_at) - 2990);
  });

  test('is never asked for a denied tool, which the model is not shown and cannot run', async () => {
    const { input, requests } = model.add(append('sneaky'), 'Done.');
    const { id } = await client.submit({ input, permissions: { '*': 'deny', read: 'allow' } });
    await ended(client, id);
    expect(requests[0].tools).toEqual(['read']);
    expect(await outline(client, id)).toEqual(['tool: shell denied', 'text: Done.']);
  });
});

test('ask_user waits for one answer to each question', async () => {
  const questions = [
    { text: 'Which colour?', options: ['red', 'blue'] },
    { text: 'Which sizes?', options: ['S', 'M'], multiple: true },
  ];
  const { input, requests } = model.add(call('ask_user', { questions }), 'Done.');
  const { id } = await client.submit({ input });
  const { phase, decisions } = await client.wait(id);
  expect({ phase, decisions }).toMatchObject({
    phase: 'WAITING_USER',
    decisions: [{ kind: 'question', arguments: { questions } }],
  });
  expect(await decide(id, decisions[0], { answers: ['red'] })).toMatchObject({ status: 400 });
  await client.decide(id, decisions[0].id, { answers: ['red', ['S', 'M']] });
  await ended(client, id);
  expect(requests[1].results).toEqual(['Q: Which colour?\nA: red\n\nQ: Which sizes?\nA: S, M']);
});

test("a caller's tools are all put to it at once, after their arguments are checked", async () => {
  const { input, requests } = model.add(
    together(call('lookup', { order: 1 }), call('lookup', { order: 'x' }), call('lookup', { order: 3 })),
    'Done.',
  );
  const { id } = await client.submit({ input, workspace: false, tools: [LOOKUP] });
  const decisions = await until(async () => {
    const { decisions } = await client.get(id);
    return decisions.length === 2 && decisions.sort((a, b) => a.arguments.order - b.arguments.order);
  }, 'both decisions');
  await client.decide(id, decisions[1].id, { error: 'no such order' });
  await client.decide(id, decisions[0].id, { output: { total: 5 } });
  expect(await ended(client, id)).not.toHaveProperty('workspace');
  expect(requests[0].tools).toEqual(['ask_user', 'spawn_agent', 'lookup']);
  expect(requests[1].results).toEqual([
    '{"total":5}',
    expect.stringMatching(/not valid.*order/),
    expect.stringContaining('no such order'),
  ]);
});

describe('subagents', () => {
  const spawn = ({ input }) => call('spawn_agent', { task: input });
  const childrenOf = async (id) => (await client.list({ parent: id })).data;

  test("run in parallel in the parent's workspace, and their answers and usage go to the parent", async () => {
    const meet = (mine, theirs) =>
      call('shell', { command: `touch ${mine}; until [ -e ${theirs} ]; do sleep 0.02; done` });
    const usage = { input: 10, output: 1 };
    const left = model.add(meet('left', 'right'), { text: 'Left done.', usage });
    const right = model.add(meet('right', 'left'), { text: 'Right done.', usage });
    const { input } = model.add(together(spawn(left), spawn(right)), ({ results }) => ({
      text: results.join(' '),
      usage,
    }));
    const { id } = await client.submit({ input });
    expect(await ended(client, id)).toMatchObject({
      output: 'Left done. Right done.',
      usage: { input_tokens: 30, output_tokens: 3 },
    });
    const ids = (await childrenOf(id)).map((child) => child.id);
    expect((await lastTurn(client, id)).parts.slice(0, 2).map(({ subagent }) => subagent)).toEqual(ids.toSorted());
    expect((await client.list()).data.map((task) => task.id)).not.toContain(ids[0]);
    expect(await client.diff(id)).toMatch(/b\/left\n.*b\/right\n/s);
    await client.delete(id);
    await expect(client.get(ids[0])).rejects.toMatchObject({ status: 404 });
  });

  test('inherit permissions, and their approvals can be answered at the top', async () => {
    const grandchild = model.add(append('deep'), 'Appended.');
    const child = model.add(spawn(grandchild), ({ results }) => results[0]);
    const { input } = model.add(spawn(child), ({ results }) => results[0]);
    const { id } = await client.submit({ input, permissions: { shell: 'ask' } });
    const { decisions } = await client.wait(id);
    expect(decisions).toMatchObject([{ name: 'shell', subagent: expect.any(String) }]);
    await client.decide(id, decisions[0].id, { approve: true });
    const task = await ended(client, id);
    expect([task.output, logOf(task)]).toEqual(['Appended.', 'deep\n']);
  });

  test("spend the parent's limits", async () => {
    const child = model.add(call('list'));
    const { id } = await client.submit({ input: model.add(spawn(child)).input, limits: { rounds: 4 } });
    expect(await ended(client, id)).toMatchObject({ phase: 'FAILED', error: { code: 'limit_rounds' } });
    expect(child.requests).toHaveLength(3);
  });

  test("run on the parent's time", async () => {
    const { input } = model.add(spawn(model.add(holding('Thinking'))));
    const task = await ended(client, (await client.submit({ input, limits: { seconds: 1.5 } })).id);
    expect(task.error.code).toBe('limit_seconds');
    expect(task.elapsed_ms).toBeGreaterThanOrEqual(1500);
  });

  test('are cancelled with the parent', async () => {
    const { id } = await client.submit({ input: model.add(spawn(model.add(holding('Thinking')))).input });
    const { subagent } = await partWhere(client, id, (part) => part.subagent);
    await partWhere(client, subagent, ({ partial }) => partial);
    await client.cancel(id);
    expect(await ended(client, subagent)).toMatchObject({ phase: 'CANCELLED' });
    await ended(client, id);
    expect(await outline(client, id)).toEqual(['tool: spawn_agent cancelled']);
  });

  test('are bounded in depth', async () => {
    const scene = model.add(({ tools, results }) =>
      results.length > 0 ? `+${results[0]}` : tools.includes('spawn_agent') ? spawn(scene) : 'end',
    );
    expect(await ended(client, (await client.submit({ input: scene.input })).id)).toMatchObject({ output: '+++end' });
  });
});
