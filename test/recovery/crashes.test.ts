// Many tasks are each brought to a point of their own, and then share one crash.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { textOf } from '../../src/stack/scripted-model.ts';
import { sceneStack } from '../support/scene-stack.ts';
import { killProcessesIn } from '../support/scratch.ts';
import { call, ended, outline, pendingDecision, together, UNTIL_GO } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { HELD_COMMAND, liveOutput, QUICK_COMMAND, type Staged, stage, stalling } from './support.ts';

const world = await sceneStack({
  ownServers: true,
  config: (base_url) => ({
    models: { small: { base_url, model: 'small-model', context_tokens: 12_000 } },
  }),
});
const { stack, model, client } = world;
const [worker] = stack.workers;

const CRASHES = {
  'SIGKILL of the worker': { stop: () => worker.kill('SIGKILL'), start: () => worker.start() },
  'SIGTERM of the worker': { stop: () => worker.kill('SIGTERM'), start: () => worker.start() },
  'SIGKILL of the whole stack': {
    stop: () => worker.kill('SIGKILL'),
    async start() {
      await Promise.all([stack.api, stack.temporal, stack.postgres].map((server) => server.kill('SIGKILL')));
      await Promise.all([stack.temporal.start(), stack.postgres.start()]);
      await Promise.all([stack.api.start(), worker.start()]);
    },
  },
};

const HALF = stalling('Half an ans');
const BULK = call('shell', { command: 'yes "a line of output" | head -n 400' });

/** Fills the small model's window until it is asked for a summary. `script` answers from then on. */
function crowding(script) {
  let summaries = 0;
  return (request) => {
    if (request.summarising) summaries++;
    return summaries === 0 ? BULK : script(request, summaries);
  };
}

/** Each gives a task that stands at its point. */
const POINTS = {
  async inMidStream() {
    const task = await stage(world, [{ text: 'Looking.', ...QUICK_COMMAND }, HALF, 'The answer.']);
    await task.streaming('Half an ans');
    await until(() => task.watcher.events.length, 'the viewer to connect');
    return task;
  },
  async inCommand() {
    const task = await stage(world, [HELD_COMMAND, 'Done.']);
    await task.printed('before\n');
    return task;
  },
  async inCommandThatEndsUnwatched() {
    return this.inCommand();
  },
  async inCommandThatDiesToo() {
    return this.inCommand();
  },
  async inThirdCommand() {
    const task = await stage(world, [together(QUICK_COMMAND, QUICK_COMMAND, HELD_COMMAND), 'Done.']);
    await task.printed('before\n');
    return task;
  },
  async inThirdParallelCall() {
    const child = model.add(HALF, 'From the subagent.');
    const calls = together(call('list'), call('search', { pattern: 'x' }), call('spawn_agent', { task: child.input }));
    const task = await stage(world, [calls, 'Done.']);
    await until(
      async () => child.requests.length && (await task.journal('tool.completed')).length === 2,
      'two results',
    );
    return task;
  },
  async afterSteer() {
    const settings = { model: 'small', instructions: 'Be terse.' };
    const task = await stage(world, [stalling('First thoughts'), HALF, 'Steered.'], settings);
    await task.streaming('First thoughts');
    await client.steer(task.id, 'Turn left.');
    await task.streaming('Half an ans');
    return task;
  },
  async atDecision() {
    const task = await stage(world, [QUICK_COMMAND, 'Approved.'], { permissions: { shell: 'ask' } });
    return { ...task, decision: await pendingDecision(client, task.id) };
  },
  async afterDecision() {
    const task = await stage(world, [QUICK_COMMAND, HALF, 'Approved.'], { permissions: { shell: 'ask' } });
    await client.decide(task.id, (await pendingDecision(client, task.id)).id, { approve: true });
    await task.streaming('Half an ans');
    return task;
  },
  async withShellState() {
    const task = await stage(world, [
      call('shell', { command: `echo ran >> runs.log; ${UNTIL_GO}; echo job-result`, background: true }),
      call('shell', { command: 'mkdir deep && cd deep && export COLOUR=teal' }),
      HALF,
      call('shell', { command: 'echo "$COLOUR in $(basename "$PWD")"; touch ../go' }),
      (request) =>
        JSON.stringify(request.body).includes('job-result\\n') ? call('list') : call('search', { pattern: 'x' }),
      (request) => (JSON.stringify(request.body).includes('job-result\\n') ? 'Done.' : call('list')),
    ]);
    await task.streaming('Half an ans');
    return task;
  },
  async inCompaction() {
    const script = crowding(({ summarising }, summaries) => {
      if (!summarising) return 'Done.';
      return summaries === 1 ? HALF() : 'The summary.';
    });
    const task = await stage(world, [script], { model: 'small' });
    await until(() => task.requests.at(-1)?.summarising, 'a request for a summary');
    return task;
  },
  async afterCompaction() {
    const answers = [HALF()];
    const script = crowding(({ summarising }) => (summarising ? 'The summary.' : (answers.pop() ?? 'Done.')));
    const task = await stage(world, [script], { model: 'small' });
    await task.streaming('Half an ans');
    return task;
  },
  async beforeFailure() {
    const task = await stage(world, [QUICK_COMMAND, HALF, { status: 401, error: 'The key was revoked.' }]);
    await task.streaming('Half an ans');
    return task;
  },
  async withNoClient() {
    const task = await this.inMidStream();
    task.watcher.stop();
    return task;
  },
};

describe.each(Object.entries(CRASHES))('after %s', (_, crash) => {
  const at: Record<string, Staged> = {};

  beforeAll(async () => {
    await Promise.all(Object.keys(POINTS).map(async (name) => (at[name] = await POINTS[name]())));
    await crash.stop();
    at.beforeAnyWork = await stage(world, ['Done.']);
    await at.inCommandThatEndsUnwatched.go();
    await until(() => at.inCommandThatEndsUnwatched.processes().length === 0, 'the command to end');
    await killProcessesIn(at.inCommandThatDiesToo.sessions);
    await crash.start();
  });
  afterAll(() => Object.values(at).map(({ watcher }) => watcher.stop()));

  test('a request that was only accepted runs, stored once and with its own text alone', async () => {
    const task = at.beforeAnyWork;
    expect(await task.ended()).toMatchObject({ phase: 'COMPLETED', recoveries: 0 });
    expect(task.requests.map(({ body }) => body.messages.slice(1).map(textOf))).toEqual([[task.input]]);
  });

  test('a model call is made again: its partial text is withdrawn and earlier rounds stay', async () => {
    const task = at.inMidStream;
    expect(await task.ended()).toMatchObject({ phase: 'COMPLETED', output: 'The answer.', recoveries: 1 });
    expect(await task.outline()).toEqual(['text: Looking.', 'tool: shell ok', 'text: The answer.']);
    expect(task.requests).toHaveLength(3);
    expect(task.requests[2].body).toEqual(task.requests[1].body);
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test('the task is RESUMING, then RUNNING, then ends', async () => {
    const { events } = at.inMidStream.watcher;
    const phases = events.flatMap((event) => (event.type === 'snapshot' ? event.task : event).phase ?? []);
    const changes = phases.filter((phase, index) => phase !== phases[index - 1]);
    expect(changes.slice(-4)).toEqual(['RUNNING', 'RESUMING', 'RUNNING', 'COMPLETED']);
  });

  test('a running command is attached to: it ran once, and all its output arrives once', async () => {
    const task = at.inCommand;
    await until(async () => (await task.journal('tool.started')).length > 1, 'a worker to attach');
    await task.go();
    expect(await task.ended()).toMatchObject({ phase: 'COMPLETED' });
    expect(task.requests.at(-1).results).toEqual(['before\nafter\n']);
    expect(liveOutput(task)).toMatch(/^before\n(after\n)?$/);
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test('a command that ended while no worker was there gives its result', async () => {
    const task = at.inCommandThatEndsUnwatched;
    await task.ended();
    expect(task.requests.at(-1).results).toEqual(['before\nafter\n']);
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test('a command that died too has one result, unknown, and is not run again', async () => {
    const task = at.inCommandThatDiesToo;
    await task.ended();
    expect(await task.outline()).toEqual(['tool: shell unknown', 'text: Done.']);
    expect(task.requests.at(-1).results).toEqual([expect.stringMatching(/before\n.*outcome is unknown/)]);
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test('of three commands in a round, only the unfinished one is taken up', async () => {
    const task = at.inThirdCommand;
    await task.go();
    await task.ended();
    expect(task.requests.at(-1).results).toEqual(['done\n', 'done\n', 'before\nafter\n']);
    expect(task.file('runs.log')).toBe('ran\nran\nran\n');
  });

  test('of three parallel calls, the two finished ones are kept', async () => {
    const task = at.inThirdParallelCall;
    await task.ended();
    const recovery = (await task.journal('tool.completed'))[1].seq;
    const later = (await task.journal()).filter(({ seq, type }) => seq > recovery && type.startsWith('tool.'));
    expect(later).toMatchObject([{ type: 'tool.completed', output: 'From the subagent.' }]);
    expect(await task.outline()).toEqual(['tool: list ok', 'tool: search ok', 'tool: spawn_agent ok', 'text: Done.']);
    expect((await client.list({ parent: task.id })).data).toHaveLength(1);
  });

  test("output goes on after a steer, with the task's own model and settings", async () => {
    const task = at.afterSteer;
    await task.ended();
    expect(await task.outline()).toEqual(['text: First thoughts', 'steer: Turn left.', 'text: Steered.']);
    const { body } = task.requests.at(-1);
    expect(body).toEqual(task.requests.at(-2).body);
    expect([body.model, textOf(body.messages[0])]).toEqual(['small-model', expect.stringContaining('Be terse.')]);
  });

  test('output goes on after an answered decision, which is not asked again', async () => {
    const task = at.afterDecision;
    await task.ended();
    expect(await task.outline()).toEqual(['tool: shell ok', 'text: Approved.']);
    expect(await task.journal('decision.requested')).toHaveLength(1);
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test('a pending decision can be answered under the same id', async () => {
    const task = at.atDecision;
    expect((await task.get()).decisions).toEqual([task.decision]);
    await client.decide(task.id, task.decision.id, { approve: true });
    expect(await task.ended()).toMatchObject({ output: 'Approved.' });
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test("background jobs, the directory and variables are still there, and a job's result arrives once", async () => {
    const task = at.withShellState;
    await task.ended();
    const told = task.requests.at(-1).body.messages.filter(({ role }) => role !== 'assistant');
    expect(told.map(textOf)).toContain('teal in deep\n');
    expect(told.map(textOf).filter((text) => text.includes('job-result'))).toHaveLength(1);
    expect(task.file('runs.log')).toBe('ran\n');
  });

  test.each([
    ['an unfinished summary is made again', 'inCompaction', 2],
    ['a finished summary is reused', 'afterCompaction', 1],
  ])('%s', async (_, point, summaries) => {
    const task = at[point];
    expect(await task.ended()).toMatchObject({ output: 'Done.' });
    expect(task.requests.filter(({ summarising }) => summarising)).toHaveLength(summaries);
    expect(await task.journal('context.compacted')).toHaveLength(1);
    expect(JSON.stringify(task.requests.at(-1).body)).toContain('The summary.');
  });

  test('a resumed turn that fails shows its error once', async () => {
    const task = at.beforeFailure;
    const { phase, error } = await task.ended();
    expect([phase, error.message]).toEqual(['FAILED', expect.stringContaining('The key was revoked.')]);
    expect(await task.outline()).toEqual(['tool: shell ok', `error: ${error.code}`]);
  });

  test('a task that nobody watches finishes, and /history tells the same story as /turns', async () => {
    const { id } = at.withNoClient;
    await ended(client, id);
    expect(await outline(client, id)).toEqual(['text: Looking.', 'tool: shell ok', 'text: The answer.']);
    const [{ runs, ...turn }] = (await client.history(id)).data;
    expect([turn]).toEqual((await client.turns(id)).data);
    expect(runs).toMatchObject([{ run: 1 }, { run: 2, reason: expect.stringMatching(/worker/i) }]);
  });
});
