import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { call, ended, gate, holding, lastTurn, partWhere, together, UNTIL_GO, watch } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const { stack, model, client } = await sceneStack();

const withoutRuns = ({ runs, ...turn }) => turn;

test('the agent writes a script, runs it and answers; the stream, /turns and /history agree', async () => {
  const { input } = model.add(
    call('write', { path: 'hello.sh', content: 'echo $((6 * 7))\n' }),
    call('shell', { command: 'sh hello.sh' }),
    ({ results }) => ({
      reasoning: 'It ran.',
      text: `It printed ${results[1].trim()}.`,
      usage: { input: 30, output: 5 },
    }),
  );
  const submitted = await stack.request('POST', '/v1/tasks', { input });
  expect(submitted).toMatchObject({ status: 202, body: { phase: 'QUEUED', recoveries: 0, decisions: [] } });
  const { id } = submitted.body;
  const watcher = watch(client, id);

  const task = (await stack.request('GET', `/v1/tasks/${id}?wait=60`)).body;
  expect(task).toMatchObject({
    phase: 'COMPLETED',
    output: 'It printed 42.',
    usage: { input_tokens: 30, output_tokens: 5 },
  });
  expect(readFileSync(join(task.workspace.path, 'hello.sh'), 'utf8')).toBe('echo $((6 * 7))\n');
  expect((await fetch(task.temporal_url)).status).toBe(200);

  const { data: turns } = await client.turns(id);
  expect(turns).toMatchObject([
    {
      phase: 'COMPLETED',
      request: { text: input },
      parts: [
        { type: 'tool', name: 'write', status: 'ok' },
        { type: 'tool', name: 'shell', status: 'ok' },
        { type: 'reasoning', text: 'It ran.' },
        { type: 'text', text: 'It printed 42.' },
      ],
    },
  ]);
  await until(() => watcher.events.at(-1)?.task?.phase === 'COMPLETED', 'the stream to end with the task');
  watcher.stop();
  expect(watcher.turns).toEqual(turns);

  const { data: history } = await client.history(id);
  expect(history.map(withoutRuns)).toEqual(turns);
  const [run] = history[0].runs;
  expect(run.workers).toEqual((await client.workers()).data.map((worker) => worker.id));
  expect(run.steps.map(({ summary, status }) => `${summary}, ${status}`)).toEqual([
    'Resolve the workspace, completed',
    'Load the model, tools and AGENTS.md, completed',
    'Call the model, completed',
    'write: hello.sh, completed',
    'Call the model, completed',
    'shell: sh hello.sh, completed',
    'Call the model, completed',
    'Clean up and end the turn, completed',
  ]);
  expect(await client.diff(id)).toContain('+echo $((6 * 7))');
});

test('text and command output can be watched while they are under way', async () => {
  const rest = gate();
  const { input } = model.add(
    call('shell', { command: `echo first; ${UNTIL_GO}; echo second` }),
    holding(
      'Half ',
      rest.opened.then(() => 'and half.'),
    ),
  );
  const { id, workspace } = await client.submit({ input });
  await partWhere(client, id, ({ status, output }) => status === 'running' && output === 'first\n');
  expect((await client.workers()).data).toMatchObject([{ pid: stack.workers[0].pid, tasks: [id] }]);
  await client.writeFile(workspace.name, 'go', '');
  await partWhere(client, id, ({ text, partial }) => text === 'Half ' && partial);
  rest.open();
  await ended(client, id);
  expect((await lastTurn(client, id)).parts.at(-1)).toEqual({ type: 'text', text: 'Half and half.' });
});

test('a follow-up is a new turn that sees the earlier ones, and turns come in pages', async () => {
  const { input, requests } = model.add('One.', 'Two.', 'Three.');
  const { id } = await client.submit({ input });
  for (const next of ['again', 'once more']) {
    await ended(client, id);
    await client.send(id, next);
  }
  expect(await ended(client, id)).toMatchObject({ output: 'Three.' });
  expect(requests[2].body.messages.slice(1).map(({ content }) => content)).toEqual([
    input,
    'One.',
    'again',
    'Two.',
    'once more',
  ]);

  const first = await client.turns(id, { limit: 2 });
  const second = await client.turns(id, { limit: 2, cursor: first.next_cursor });
  expect([...first.data, ...second.data].map(({ request }) => request.text)).toEqual([input, 'again', 'once more']);
  expect(second.next_cursor).toBeNull();
  expect((await client.history(id)).data.map(withoutRuns)).toEqual([...first.data, ...second.data]);
});

test('changes in one round apply in order, and the reads after them see both', async () => {
  const { input, requests } = model.add(
    together(
      call('write', { path: 'a.txt', content: 'one two' }),
      call('edit', { path: 'a.txt', old_text: 'one', new_text: '1' }),
      call('edit', { path: 'a.txt', old_text: 'two', new_text: '2' }),
      call('read', { path: 'a.txt' }),
      call('search', { pattern: '1 2' }),
      call('list'),
    ),
    'Done.',
  );
  await ended(client, (await client.submit({ input })).id);
  const [read, found, listed] = requests[1].results.slice(3);
  expect(read).toContain('1 2');
  expect(found).toContain('a.txt');
  expect(listed).toContain('a.txt');
});

test('a stream goes on from Last-Event-ID with no gap and no repeat', async () => {
  const { input } = model.add(call('list'), 'Done.');
  const { id } = await client.submit({ input });
  await ended(client, id);
  const journal = (await stack.request('GET', `/v1/tasks/${id}/journal`)).body.data;
  const resumed = [];
  for await (const event of client.events(id, { after: journal[3].seq })) {
    if (event.type === 'task') break;
    resumed.push(event);
  }
  expect(resumed).toEqual(journal.slice(4));
});

test('a reader that missed the deletion of its task gets a snapshot of the next one with that id', async () => {
  const id = 'nightly';
  await ended(client, (await client.submit({ id, input: model.add('First.').input })).id);
  const { value: seen } = await client.events(id).next();
  await client.delete(id);
  await ended(client, (await client.submit({ id, input: model.add(call('list'), 'Second.').input })).id);
  const { value: next } = await client.events(id, { after: seen.seq }).next();
  expect(next).toMatchObject({ type: 'snapshot', task: { output: 'Second.' } });
});

test('NUL and lone surrogates from the user, the model and a command are stored and shown', async () => {
  const odd = 'a\0b\ud83dc';
  const { input } = model.add(call('shell', { command: String.raw`printf 'x\0y\377'` }), odd);
  const { id } = await client.submit({ input: `${input} ${odd}`, metadata: { [odd]: odd } });
  expect(await ended(client, id)).toMatchObject({
    phase: 'COMPLETED',
    output: odd.toWellFormed(),
    metadata: { [odd]: odd },
  });
  const turn = await lastTurn(client, id);
  expect(turn.request.text).toBe(`${input} ${odd}`);
  expect(turn.parts[0].output).toContain('x\0y\ufffd');
});
