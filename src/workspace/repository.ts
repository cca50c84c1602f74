// A git repository of our own, outside the workspace. The workspace's .git folders are never opened as repositories,
// so none of their settings, hooks or filters can run.

import { once } from 'node:events';
import { link, mkdir, realpath, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { text } from 'node:stream/consumers';
import { Refusal } from '../domain/errors.ts';
import { tempPrefix } from './files.ts';
import { readOnly } from './mounts.ts';
import { objectsOf } from './object-store.ts';
import { privatePaths } from './private-paths.ts';
import { spawnGroup } from './process-group.ts';
import { findSandbox } from './sandbox.ts';
import { findProgram, ifPresent, isWithin, unless } from './system.ts';

export interface Repository {
  root: string;
  index: string;
  /**
   * For when every file has been compared with the index. Git trusts a file's time only if that is older than the
   * index, so the index gets the time at which the comparing began.
   */
  vouchForIndex(): Promise<void>;
  git(args: string[], options?: { input?: Buffer; env?: Record<string, string> }): AsyncGenerator<Buffer>;
}

export const noDiff = (cause: string): Refusal =>
  new Refusal(409, 'diff_unavailable', `There is no diff, because ${cause}`);

interface Start {
  store?: string;
  index?: string;
  addsToStore?: boolean;
}

/** Later tasks build on what goes into a store, so that must outlast a power cut. */
const config = (durable: boolean) => `[core]
  compression = 1
  quotePath = false
  fsync = ${durable ? 'objects,index' : 'none'}
  fsyncMethod = batch
[pack]
  # The most that a killed git leaves half written.
  packSizeLimit = 64m
`;

const FILES = {
  HEAD: 'ref: refs/heads/main\n',
  // These outrank the workspace's .gitattributes, so the patch is of the bytes as they are.
  'info/attributes': '* -text -filter -ident !eol !diff !working-tree-encoding\n',
};

/** Makes the repository in `gitDir`, a folder that must exist. */
export async function makeRepository(
  dataDir: string,
  folder: string,
  gitDir: string,
  { store, index: firstIndex, addsToStore = false }: Start,
): Promise<Repository> {
  const program = findProgram('git');
  if (!program) throw noDiff('git is not installed.');
  const root = await realpath(folder);
  const data = privatePaths(dataDir).data.filter((path) => isWithin(path, root));
  const exclude = [`${tempPrefix('*')}*.tmp`, ...data.map((path) => `/${relative(root, path)}`)].join('\n');
  const [index, objects] = [join(gitDir, 'index'), store && objectsOf(dataDir, store)];
  // Not recursive: the folder of a task that has just been deleted must stay gone.
  for (const name of ['objects', 'objects/info', 'refs', 'info'])
    await mkdir(join(gitDir, name)).catch(unless('EEXIST'));
  const alternates = objects ? relative(join(gitDir, 'objects'), objects) : '';
  const files = {
    ...FILES,
    config: config(addsToStore),
    'info/exclude': exclude,
    'objects/info/alternates': alternates,
  };
  await Promise.all(Object.entries(files).map(([name, content]) => writeFile(join(gitDir, name), content)));
  const { mtime: began } = await stat(join(gitDir, 'HEAD'));
  await rm(index, { force: true });
  // Git replaces an index and never writes into it, so tasks can share one until the workspace changes.
  if (firstIndex) await link(firstIndex, index);

  const { confine } = await findSandbox(dataDir, 'auto');
  const mounts = [
    readOnly(root),
    { ...readOnly(gitDir), writable: true },
    ...(objects ? [{ ...readOnly(objects), writable: addsToStore }] : []),
  ];
  const places = { GIT_DIR: gitDir, GIT_WORK_TREE: root, ...(addsToStore && { GIT_OBJECT_DIRECTORY: objects }) };
  return {
    root,
    index,
    vouchForIndex: () => ifPresent(utimes(index, began, began)),
    async *git(args, { input, env } = {}) {
      const { child, stop } = spawnGroup(confine([program, ...args], root, mounts), {
        cwd: root,
        env: { ...places, GIT_CONFIG_NOSYSTEM: '1', ...env },
      });
      const outcome = Promise.all([once(child, 'close'), text(child.stderr)]);
      outcome.catch(() => {});
      child.stdin.on('error', () => {}).end(input);
      try {
        yield* child.stdout;
        const [[code], complaint] = await outcome;
        if (code !== 0) throw noDiff(`git failed: ${complaint.trim().slice(-500)}`);
      } finally {
        stop();
      }
    },
  };
}
