import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual, promisify } from 'node:util';
import { expect } from 'vitest';
import { isActive } from '../../src/domain/phases.ts';
import { taskFolder } from '../../src/workspace/folders.ts';
import { processesIn } from '../support/scratch.ts';
import { query } from '../support/shared-servers.ts';
import { call, ended, holding, lastTurn, outline, partWhere, UNTIL_GO, watch } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

/** Notes each of its runs in `runs.log`, prints "before", waits for `go` and prints "after". */
export const HELD_COMMAND = call('shell', { command: `echo ran >> runs.log; echo before; ${UNTIL_GO}; echo after` });
export const QUICK_COMMAND = call('shell', { command: 'echo ran >> runs.log; echo done' });

/** A reply that never gets past its first words. */
export const stalling = (text: string) => () => holding(text);

export const temporalCli = (stack, ...args: string[]) =>
  promisify(execFile)('temporal', args, { env: stack.env }).then(({ stdout }) => stdout);

/** Submits a task whose model gives these replies, and follows it. */
export async function stage({ stack, model, client }, replies, request = {}) {
  const { input, requests } = model.add(...replies);
  const submitted = await client.submit({ input, ...request });
  const { id, workspace } = submitted;
  const [{ settings }] = await query(stack.databaseUrl, 'select settings from tasks where id = $1', [id]);
  const sessions = join(taskFolder(stack.dataDir, settings.uid), 'sessions');
  const watcher = watch(client, id);
  const journal = async (type?: string) =>
    (await stack.request('GET', `/v1/tasks/${id}/journal?limit=1000`)).body.data.filter(
      (event) => !type || event.type === type,
    );

  return {
    id,
    input,
    requests,
    submitted,
    watcher,
    sessions,
    journal,
    folder: workspace?.path,
    get: () => client.get(id),
    outline: () => outline(client, id),
    parts: async () => (await lastTurn(client, id)).parts,
    go: () => client.writeFile(workspace.name, 'go', ''),
    file: (name: string) => readFileSync(join(workspace.path, name), 'utf8'),
    streaming: (text: string) => partWhere(client, id, (part) => part.partial && part.text === text),
    printed: (text: string) => partWhere(client, id, (part) => part.status === 'running' && part.output === text),
    reaches: (phase: string) => until(async () => (await client.get(id)).phase === phase, `task ${id} to be ${phase}`),
    steps: async () => (await client.history(id)).data.at(-1).runs.flatMap((run) => run.steps),

    /** As an unmounted volume does. Gives the way to put it back. */
    takeWorkspaceAway() {
      renameSync(workspace.path, `${workspace.path}.away`);
      return () => renameSync(`${workspace.path}.away`, workspace.path);
    },

    /** Its jobs' supervisors and the commands in its workspace. */
    processes: () => [...new Set([sessions, workspace.path].flatMap(processesIn))],

    async leavesNothing() {
      await until(() => this.processes().length === 0, `the processes of task ${id} to end`);
      await until(() => !existsSync(sessions) || readdirSync(sessions).length === 0, `the jobs of task ${id} to go`);
    },

    /** Waits for its end, and checks what holds for every task however it was interrupted. */
    async ended(timeoutMs?: number) {
      const task = await ended(client, id, timeoutMs);
      const { data: turns } = await client.turns(id);
      expect(turns).toMatchObject([{ id: submitted.turn, request: { text: input } }]);
      expect(task.started_at).toBe(submitted.started_at);
      await until(() => isDeepStrictEqual(watcher.turns, turns) || !isActive(watcher.turns.at(-1).phase), 'the stream');
      expect(watcher.turns).toEqual(turns);
      const seqs = watcher.events.filter(({ type }) => type !== 'snapshot').flatMap(({ seq }) => seq ?? []);
      expect(seqs).toEqual([...new Set(seqs)].sort((a, b) => a - b));
      if (workspace) await this.leavesNothing();
      return task;
    },
  };
}

export type Staged = Awaited<ReturnType<typeof stage>>;

/** What a live viewer was sent of the commands' output. */
export const liveOutput = ({ watcher }: Staged): string =>
  watcher.events
    .flatMap((event) => (event.type === 'snapshot' ? event.turns.flatMap(({ parts }) => parts) : event))
    .map((piece) => (piece.type === 'tool.delta' ? piece.text : (piece.type === 'tool' && piece.output) || ''))
    .join('');

/** The living worker that runs the task. */
export const workerOf = ({ stack, client }, { id }: Staged) =>
  until(async () => {
    const busy = (await client.workers()).data.find(({ tasks }) => tasks.includes(id));
    return stack.workers.find(({ pid }) => pid === busy?.pid);
  }, `a worker to have task ${id}`);

export async function inCommand(world) {
  const task = await stage(world, [HELD_COMMAND, 'Done.']);
  await task.printed('before\n');
  return task;
}
