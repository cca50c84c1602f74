// A git repository of our own, outside the workspace. The workspace's .git folders are never opened as repositories,
// so none of their settings, hooks or filters can run.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, mkdir, realpath, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { text } from 'node:stream/consumers';
import { Refusal } from '../domain/errors.ts';
import { tempPrefix } from './files.ts';
import { readOnly } from './mounts.ts';
import { privatePaths } from './private-paths.ts';
import { findSandbox } from './sandbox.ts';
import { findProgram, isWithin } from './system.ts';

export interface Repository {
  root: string;
  git(args: string[], options?: { input?: Buffer; env?: Record<string, string> }): AsyncGenerator<Buffer>;
}

export const noDiff = (cause: string): Refusal =>
  new Refusal(409, 'diff_unavailable', `There is no diff, because ${cause}`);

const FILES = {
  HEAD: 'ref: refs/heads/main\n',
  config: '[core]\n\tcompression = 1\n\tfsync = none\n\tquotePath = false\n',
  // These outrank the workspace's .gitattributes, so the patch is of the bytes as they are.
  'info/attributes': '* -text -filter -ident !eol !diff !working-tree-encoding\n',
};

/** Makes the repository in `gitDir`. With `base`, it starts from the index and objects of that one. */
export async function makeRepository(
  dataDir: string,
  folder: string,
  gitDir: string,
  base?: string,
): Promise<Repository> {
  const program = findProgram('git');
  if (!program) throw noDiff('git is not installed.');
  const root = await realpath(folder);
  const data = privatePaths(dataDir).data.filter((path) => isWithin(path, root));
  const exclude = [`${tempPrefix('*')}*.tmp`, ...data.map((path) => `/${relative(root, path)}`)].join('\n');
  await Promise.all(['objects/info', 'refs', 'info'].map((name) => mkdir(join(gitDir, name), { recursive: true })));
  const files = Object.entries({ ...FILES, 'info/exclude': exclude });
  await Promise.all(files.map(([name, content]) => writeFile(join(gitDir, name), content)));
  if (base && existsSync(join(base, 'index'))) {
    // Git trusts the times in an index only for files that are older than the index itself.
    await cp(join(base, 'index'), join(gitDir, 'index'), { preserveTimestamps: true });
    await writeFile(join(gitDir, 'objects/info/alternates'), relative(join(gitDir, 'objects'), join(base, 'objects')));
  }

  const { confine } = await findSandbox(dataDir, 'auto');
  const mounts = [readOnly(root), { ...readOnly(gitDir), writable: true }, ...(base ? [readOnly(base)] : [])];
  return {
    root,
    async *git(args, { input, env } = {}) {
      const [command = program, ...rest] = confine([program, ...args], root, mounts);
      const child = spawn(command, rest, {
        cwd: root,
        env: { GIT_DIR: gitDir, GIT_WORK_TREE: root, GIT_CONFIG_NOSYSTEM: '1', ...env },
      });
      const outcome = Promise.all([once(child, 'close'), text(child.stderr)]);
      outcome.catch(() => {});
      child.stdin.on('error', () => {}).end(input);
      try {
        yield* child.stdout;
        const [[code], complaint] = await outcome;
        if (code !== 0) throw noDiff(`git failed: ${complaint.trim().slice(-500)}`);
      } finally {
        child.kill();
      }
    },
  };
}
