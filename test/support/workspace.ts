// A workspace host on a scratch folder, with an open session, for tests that need no servers.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import type { Session, ToolHooks, ToolRequest } from '../../src/domain/tools.ts';
import { createWorkspaceHost, type HostOptions } from '../../src/tools/host.ts';
import { sessionFolder, workspaceFolder } from '../../src/workspace/folders.ts';
import { removeTaskData } from '../../src/workspace/sessions.ts';
import { makeScratch, removeScratch } from './scratch.ts';

type Files = Record<string, string | Buffer>;

export const execute = promisify(execFile);

export function writeFiles(folder: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

export const filesUnder = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

/** A folder that goes when the test ends. */
export function scratchWith(files: Files = {}) {
  const folder = makeScratch('workspace');
  onTestFinished(() => removeScratch(folder));
  writeFiles(folder, files);
  return folder;
}

interface Options extends Partial<HostOptions>, Partial<Pick<ToolRequest, 'env' | 'secrets'>> {
  /** In the workspace before the task begins. */
  files?: Files;
  task?: string;
}

export async function openWorkspace({ files = {}, env = {}, secrets = {}, task = 'task', ...given }: Options = {}) {
  const options: HostOptions = { sandbox: 'auto', ...given, dataDir: given.dataDir ?? join(scratchWith(), 'data') };
  const { dataDir } = options;
  const session: Session = { workspace: { name: task, mode: 'server' }, task_uid: task, id: 'first' };
  const root = options.folder ?? workspaceFolder(dataDir, session.workspace);
  const host = createWorkspaceHost(options);
  writeFiles(root, files);
  await host.open(session, true);
  onTestFinished(() => removeTaskData(dataDir, task, root));

  let steps = 0;
  const request = (name: string, args: Record<string, unknown>): ToolRequest => ({
    ...{ session: { ...session }, step: `step-${++steps}` },
    ...{ name, arguments: args, env, secrets },
  });
  const run = (call: ToolRequest, hooks: Partial<ToolHooks> = {}, on = host) =>
    on.run(call, { signal: new AbortController().signal, output() {}, async recordIntent() {}, ...hooks });
  const call = (name: string, args: Record<string, unknown>, hooks?: Partial<ToolHooks>) =>
    run(request(name, args), hooks);

  return {
    ...{ host, options, dataDir, root, session, request, run, call },
    /** Another worker on the same data. */
    otherHost: () => createWorkspaceHost(options),
    sessionFolder: () => sessionFolder(dataDir, session),
    sh: async (command: string, more = {}) => (await call('shell', { command, ...more })).output,
    background: async (command: string, more = {}) =>
      (await call('shell', { command, background: true, ...more })).job?.id ?? 'not started',
    read: (name: string) => readFileSync(join(root, name), 'utf8'),
    async nextTurn() {
      await host.close(session);
      session.id += '-next';
      await host.open(session, false);
    },
  };
}

/** A command that waits until the test, or another command, makes this file. */
export const waitFor = (name: string) => `until [ -e ${name} ]; do sleep 0.02; done`;

/** The command line that runs `script` in a Node process of its own, with `createWorkspaceHost` and `hooks` at hand. */
export function hostProcess(script: string): [string, string[]] {
  const prelude = `
    import { createWorkspaceHost } from ${JSON.stringify(new URL('../../src/tools/host.ts', import.meta.url))};
    const hooks = { signal: new AbortController().signal, output() {} };`;
  const tsx = new URL('../../node_modules/tsx/dist/loader.mjs', import.meta.url).href;
  return [process.execPath, ['--import', tsx, '--input-type=module', '-e', prelude + script]];
}
