// What a task changed, by git, with a repository of our own outside the workspace. The workspace's .git folders are
// never opened as repositories, so none of their settings, hooks or filters can run.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, lstat, mkdir, mkdtemp, readdir, readFile, realpath, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { messageOf, Refusal } from '../domain/errors.ts';
import type { Session } from '../domain/tools.ts';
import { removeTree, requireWorkspace, taskFolder, workspaceFolder } from './folders.ts';
import { readOnly } from './mounts.ts';
import { findSandbox, type Sandbox } from './sandbox.ts';
import { findProgram, ifPresent, isWithin } from './system.ts';
import { privatePaths } from './toolchains.ts';

type Task = Pick<Session, 'task_uid' | 'workspace'>;

/** Larger files are data, not source: they are neither copied nor put in a patch, only named above it. */
const MAX_FILE_BYTES = 32 * 1024 * 1024;
const STATS_AT_ONCE = 256;
const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';

/** File names are kept as latin1, which carries any bytes. */
interface Snapshot {
  tree: string;
  /** Size and time of each file that is too large. */
  large: Record<string, string>;
  problem?: string;
}

const NOTHING: Snapshot = { tree: EMPTY_TREE, large: {} };

/** Records the workspace as the task found it. Only the first call that gets through counts. */
export async function snapshotWorkspace(dataDir: string, task: Task, folder?: string): Promise<void> {
  const baseline = baselineOf(dataDir, task);
  if (existsSync(baseline)) return;
  const root = folder ?? workspaceFolder(dataDir, task.workspace);
  const draft = await mkdtemp(`${baseline}-`);
  try {
    let snapshot = NOTHING;
    if ((await readdir(root)).length > 0) {
      // The task can do its work without a baseline; whoever asks for the diff is told.
      snapshot = await openRepository(dataDir, root, draft)
        .then((repository) => capture(repository, NOTHING))
        .catch((error) => ({ ...NOTHING, problem: messageOf(error) }));
      await requireWorkspace(root);
    }
    await writeFile(join(draft, 'snapshot.json'), JSON.stringify(snapshot));
    await rename(draft, baseline);
  } catch (error) {
    await removeTree(draft);
    if (!existsSync(baseline)) throw error;
  }
}

/** A patch for `git apply`. The stream must be read to its end or destroyed. */
export async function diffWorkspace(dataDir: string, task: Task, folder?: string): Promise<Readable> {
  const baseline = baselineOf(dataDir, task);
  const recorded = await ifPresent(readFile(join(baseline, 'snapshot.json'), 'utf8'));
  if (recorded === undefined) return Readable.from([]);
  const before: Snapshot = JSON.parse(recorded);
  if (before.problem) throw noDiff(`the workspace could not be recorded when the task began: ${before.problem}`);
  const root = folder ?? workspaceFolder(dataDir, task.workspace);
  await requireWorkspace(root);

  const scratch = await mkdtemp(`${baseline}-`);
  try {
    const repository = await openRepository(dataDir, root, scratch, baseline);
    const after = await capture(repository, before);
    const patch = Readable.from(patchBetween(repository, before, after), { objectMode: false });
    return patch.once('close', () => removeTree(scratch).catch(() => {}));
  } catch (error) {
    await removeTree(scratch);
    throw error;
  }
}

const baselineOf = (dataDir: string, task: Task) => join(taskFolder(dataDir, task.task_uid), 'baseline');
const noDiff = (cause: string) => new Refusal(409, 'diff_unavailable', `There is no diff, because ${cause}`);

async function* patchBetween(repository: Repository, before: Snapshot, after: Snapshot): AsyncGenerator<Buffer> {
  for (const name of Object.keys({ ...before.large, ...after.large })) {
    if (before.large[name] === after.large[name]) continue;
    yield Buffer.from(`# Changed, but too large for a patch: ${JSON.stringify(name)}\n`, 'latin1');
  }
  yield* repository.git(['diff-tree', '-r', '--patch', '--binary', '--find-renames', before.tree, after.tree]);
}

async function capture({ git, root, excludes }: Repository, before: Snapshot): Promise<Snapshot> {
  const run = async (args: string[], lines: string[] = []) =>
    (await buffer(git(args, lines.map((line) => `${line}\0`).join('')))).toString('latin1');
  const list = async (...args: string[]) => (await run(['ls-files', '-z', ...args])).split('\0').slice(0, -1);
  const untracked = () => list('--others', '--exclude-standard', ...excludes);

  // Git names a nested repository with a slash and stays out of it, unless the index has an entry inside.
  let found = await untracked();
  for (const entered = new Set<string>(); ; found = await untracked()) {
    const nested = found.filter((name) => name.endsWith('/') && !entered.has(name));
    if (nested.length === 0) break;
    for (const name of nested) entered.add(name);
    const entries = nested.map((name) => `100644 ${EMPTY_BLOB}\t${name}.holdfast-entry`);
    await run(['update-index', '--replace', '-z', '--index-info'], entries);
  }

  const names = [...new Set([...(await list('--modified')), ...found])];
  const { files, gone, large } = await sortOut(root, names, before);
  if (gone.length > 0) await run(['update-index', '--force-remove', '-z', '--stdin'], gone);
  // The threshold sends all content to one pack, which is several times quicker than a file for each.
  await run(
    ['-c', 'core.bigFileThreshold=1', 'update-index', '--add', '--remove', '--replace', '-z', '--stdin'],
    files,
  );
  return { tree: (await run(['write-tree'])).trim(), large };
}

async function sortOut(root: string, names: string[], before: Snapshot) {
  const sorted = { files: [] as string[], gone: [] as string[], large: {} as Snapshot['large'] };
  const sort = async (name: string) => {
    const path = Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, 'latin1')]);
    const stats = await lstat(path).catch(() => undefined);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) sorted.gone.push(name);
    else if (stats.size > MAX_FILE_BYTES || Object.hasOwn(before.large, name)) {
      sorted.large[name] = `${stats.size} ${stats.mtimeMs}`;
    } else sorted.files.push(name);
  };
  for (let at = 0; at < names.length; at += STATS_AT_ONCE) {
    await Promise.all(names.slice(at, at + STATS_AT_ONCE).map(sort));
  }
  sorted.files.sort();
  return sorted;
}

interface Repository {
  root: string;
  excludes: string[];
  git(args: string[], input?: string): AsyncGenerator<Buffer>;
}

const REPOSITORY_FILES = {
  HEAD: 'ref: refs/heads/main\n',
  config: '[core]\n\tcompression = 1\n\tfsync = none\n\tquotePath = false\n',
  // These outrank the workspace's .gitattributes, so the patch is of the bytes as they are.
  'info/attributes': '* -text -filter -ident !eol !diff !working-tree-encoding\n',
  'info/exclude': '.holdfast-*.tmp\n',
};

let sandbox: Promise<Sandbox> | undefined;

async function openRepository(dataDir: string, folder: string, gitDir: string, base?: string): Promise<Repository> {
  const program = findProgram('git');
  if (!program) throw noDiff('git is not installed.');
  const root = await realpath(folder);
  await Promise.all(['objects/info', 'refs', 'info'].map((name) => mkdir(join(gitDir, name), { recursive: true })));
  await Promise.all(Object.entries(REPOSITORY_FILES).map(([name, content]) => writeFile(join(gitDir, name), content)));
  if (base && existsSync(join(base, 'index'))) {
    await cp(join(base, 'index'), join(gitDir, 'index'), { preserveTimestamps: true });
    await writeFile(join(gitDir, 'objects/info/alternates'), '../../baseline/objects\n');
  }

  sandbox ??= findSandbox(dataDir, 'auto');
  const { confine } = await sandbox;
  const mounts = [readOnly(root), { ...readOnly(gitDir), writable: true }, ...(base ? [readOnly(base)] : [])];
  const env = { GIT_DIR: gitDir, GIT_WORK_TREE: root, GIT_CONFIG_NOSYSTEM: '1' };
  return {
    root,
    excludes: privatePaths(dataDir)
      .data.filter((path) => isWithin(path, root))
      .map((path) => `--exclude=${path.slice(root.length)}`),
    async *git(args, input = '') {
      const [command = program, ...rest] = confine([program, ...args], root, mounts);
      const child = spawn(command, rest, { cwd: root, env });
      const outcome = Promise.all([once(child, 'close'), text(child.stderr)]);
      outcome.catch(() => {});
      child.stdin.on('error', () => {}).end(input, 'latin1');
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
