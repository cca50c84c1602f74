// Records a workspace's files as a git tree. Names are held as latin1, which carries any bytes.
import { existsSync } from 'node:fs';
import { lstat, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Repository } from './repository.ts';
import { inBatches } from './system.ts';

export interface Snapshot {
  tree: string;
  /** The folders that are repositories themselves, each with a slash at its end. */
  nested: string[];
  /** Files that are too large or unreadable, each with its size and time. */
  skipped: [name: string, stamp: string][];
}

export const EMPTY_SNAPSHOT: Snapshot = { tree: '4b825dc642cb6eb9a060e54bf8d69288fbee4904', nested: [], skipped: [] };

export const hasFiles = ({ tree }: Snapshot): boolean => tree !== EMPTY_SNAPSHOT.tree;

/** From here on, work on files is worth doing in bulk. */
export const MANY_FILES = 100;
/** Larger files are data, not source, and too costly to copy. */
const MAX_FILE_BYTES = 32 * 1024 * 1024;
const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';
const LIST_IGNORED = ['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'];

interface Changes {
  deleted: string[];
  modified: string[];
}

// In all of these, the repository's index must be that of the snapshot that is given.

export async function changesTo({ git }: Repository, before: Snapshot): Promise<Changes> {
  if (!hasFiles(before)) return { deleted: [], modified: [] };
  const fields = await namesFrom(git(['diff-files', '-z', '--name-status', '--ignore-submodules=dirty']));
  const named = (statuses: string) => fields.filter((_, at) => at % 2 && statuses.includes(fields[at - 1] ?? ''));
  // What has changed its type is found again as new.
  return { deleted: named('DT'), modified: named('M') };
}

/** Gives what a capture from nothing would. `earlier` only saves reading the files that have not changed since. */
export async function captureAfresh(repository: Repository, earlier: Snapshot): Promise<Snapshot> {
  const [{ deleted, modified }, ignored, forced] = await Promise.all([
    changesTo(repository, earlier),
    hasFiles(earlier) ? namesFrom(repository.git(LIST_IGNORED)) : [],
    trackedThoughIgnored(repository, ['', ...earlier.nested]),
  ]);
  const kept = new Set(forced);
  // Those that still belong in the index are found again as new.
  const dropped = [...deleted, ...modified, ...ignored.filter((name) => !kept.has(name))];
  return capture(repository, { ...earlier, skipped: [] }, { deleted: dropped, modified: [] }, forced);
}

/** A file of `before` is followed even if it is ignored by now. */
export const captureChanges = async (repository: Repository, before: Snapshot, changes: Changes): Promise<Snapshot> =>
  capture(repository, before, changes, await trackedThoughIgnored(repository, ['', ...before.nested]));

async function capture(
  repository: Repository,
  before: Snapshot,
  changes: Changes,
  forced: string[],
): Promise<Snapshot> {
  await updateIndex(repository, ['--force-remove', '--stdin'], changes.deleted);
  const { untracked, entered, placeholders } = await findUntracked(repository);
  const names = new Set([
    ...changes.modified,
    ...untracked,
    ...forced,
    ...(await trackedThoughIgnored(repository, entered)),
  ]);
  const { files, gone, skipped } = await sortOut(repository.root, [...names], new Map(before.skipped));
  await updateIndex(repository, ['--force-remove', '--stdin'], [...placeholders, ...gone]);
  await updateIndex(repository, ['--add', '--remove', '--replace', '--stdin'], files);

  const isSame = changes.deleted.length + gone.length + files.length === 0;
  const tree = isSame ? before.tree : (await buffer(repository.git(['write-tree']))).toString().trim();
  return { tree, nested: [...new Set([...before.nested, ...entered])], skipped };
}

const namesFrom = async (output: AsyncIterable<Buffer>): Promise<string[]> =>
  (await buffer(output)).toString('latin1').split('\0').slice(0, -1);

async function updateIndex({ git }: Repository, args: string[], entries: string[]): Promise<void> {
  if (entries.length === 0) return;
  const input = Buffer.from(`${entries.join('\0')}\0`, 'latin1');
  // The threshold sends all content to packs, which is several times quicker than a file for each.
  const inBulk = entries.length < MANY_FILES ? [] : ['-c', 'core.bigFileThreshold=1'];
  await buffer(git([...inBulk, 'update-index', '-z', ...args], { input }));
}

/** Git names a nested repository with a slash and stays out of it, unless the index has an entry inside. */
async function findUntracked(repository: Repository) {
  const entered = new Set<string>();
  const placeholder = (folder: string) => `${folder}.holdfast-placeholder`;
  for (;;) {
    const untracked = await namesFrom(repository.git(['ls-files', '-z', '--others', '--exclude-standard']));
    const folders = untracked.filter((name) => name.endsWith('/') && !entered.has(name));
    if (folders.length === 0) return { untracked, entered: [...entered], placeholders: [...entered].map(placeholder) };
    for (const folder of folders) entered.add(folder);
    const entries = folders.map((folder) => `100644 ${EMPTY_BLOB}\t${placeholder(folder)}`);
    await updateIndex(repository, ['--replace', '--index-info'], entries);
  }
}

/** What a repository has committed counts even if its .gitignore names it. Only its index is read, as a list. */
async function trackedThoughIgnored({ git, root }: Repository, folders: string[]): Promise<string[]> {
  const found: string[][] = [];
  for (const folder of folders) {
    const top = join(root, Buffer.from(folder, 'latin1').toString());
    const env = { GIT_WORK_TREE: top, GIT_INDEX_FILE: join(top, '.git/index') };
    if (!existsSync(env.GIT_INDEX_FILE)) continue;
    const names = await namesFrom(git(['-C', top, ...LIST_IGNORED], { env })).catch(() => []);
    found.push(names.map((name) => folder + name));
  }
  return withoutDetours(root, found.flat());
}

/** A workspace's index can name any path, also one that leads through a symlink or out of the workspace. */
async function withoutDetours(root: string, names: string[]): Promise<string[]> {
  const direct = new Set(['.']);
  await inBatches([...new Set(names.map(dirname))], async (folder) => {
    const path = pathIn(root, folder);
    if ((await realpath(path, 'buffer').catch(() => undefined))?.equals(path)) direct.add(folder);
  });
  return names.filter((name) => direct.has(dirname(name)));
}

const pathIn = (root: string, name: string) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, 'latin1')]);

async function sortOut(root: string, names: string[], skippedBefore: Map<string, string>) {
  const sorted = { files: [] as string[], gone: [] as string[], skipped: [] as Snapshot['skipped'] };
  await inBatches(names, async (name) => {
    const stats = await lstat(pathIn(root, name)).catch(() => undefined);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) return sorted.gone.push(name);
    const readable = stats.mode & (stats.uid === process.getuid?.() ? 0o400 : 0o004);
    if (readable && stats.size <= MAX_FILE_BYTES && !skippedBefore.has(name)) return sorted.files.push(name);
    return sorted.skipped.push([name, `${stats.size} ${stats.mtimeMs}`]);
  });
  sorted.files.sort();
  return sorted;
}
