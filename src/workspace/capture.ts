// Records a workspace's files as a git tree. Names are held as latin1, which carries any bytes.
import { existsSync } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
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

/** Larger files are data, not source, and too costly to copy for every task. */
const MAX_FILE_BYTES = 32 * 1024 * 1024;
const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';

/** The repository's index must be that of `before`. */
export async function capture(repository: Repository, before: Snapshot): Promise<Snapshot> {
  const { deleted, modified } = await changesTo(repository);
  await updateIndex(repository, ['--force-remove', '--stdin'], deleted);
  const { untracked, entered, placeholders } = await findUntracked(repository);
  const nested = [...new Set([...before.nested, ...entered])];
  const forced: string[] = [];
  for (const folder of ['', ...nested]) forced.push(...(await trackedThoughIgnored(repository, folder)));

  const names = [...new Set([...modified, ...untracked, ...forced])];
  const { files, gone, skipped } = await sortOut(repository.root, names.sort(), new Map(before.skipped));
  await updateIndex(repository, ['--force-remove', '--stdin'], [...placeholders, ...gone]);
  await updateIndex(repository, ['--add', '--remove', '--replace', '--stdin'], files);
  return { tree: (await buffer(repository.git(['write-tree']))).toString().trim(), nested, skipped };
}

const namesFrom = async (output: AsyncIterable<Buffer>): Promise<string[]> =>
  (await buffer(output)).toString('latin1').split('\0').slice(0, -1);

async function updateIndex({ git }: Repository, args: string[], entries: string[]): Promise<void> {
  if (entries.length === 0) return;
  const input = Buffer.from(`${entries.join('\0')}\0`, 'latin1');
  // The threshold sends all content to one pack, which is several times quicker than a file for each.
  await buffer(git(['-c', 'core.bigFileThreshold=1', 'update-index', '-z', ...args], { input }));
}

async function changesTo({ git }: Repository): Promise<{ deleted: string[]; modified: string[] }> {
  const fields = await namesFrom(git(['diff-files', '-z', '--name-status', '--ignore-submodules=dirty']));
  const named = (statuses: string) => fields.filter((_, at) => at % 2 && statuses.includes(fields[at - 1] ?? ''));
  // What has changed its type is found again as new.
  return { deleted: named('DT'), modified: named('M') };
}

/** Git names a nested repository with a slash and stays out of it, unless the index has an entry inside. */
async function findUntracked(repository: Repository) {
  const entered = new Set<string>();
  const placeholder = (folder: string) => `${folder}.holdfast-placeholder`;
  for (;;) {
    const untracked = await namesFrom(repository.git(['ls-files', '-z', '--others', '--exclude-standard']));
    const folders = untracked.filter((name) => name.endsWith('/') && !entered.has(name));
    if (folders.length === 0) return { untracked, entered, placeholders: [...entered].map(placeholder) };
    for (const folder of folders) entered.add(folder);
    const entries = folders.map((folder) => `100644 ${EMPTY_BLOB}\t${placeholder(folder)}`);
    await updateIndex(repository, ['--replace', '--index-info'], entries);
  }
}

/** What a repository has committed counts even if its .gitignore names it. Only its index is read, as a list. */
async function trackedThoughIgnored({ git, root }: Repository, folder: string): Promise<string[]> {
  const top = join(root, Buffer.from(folder, 'latin1').toString());
  const env = { GIT_WORK_TREE: top, GIT_INDEX_FILE: join(top, '.git/index') };
  if (!existsSync(env.GIT_INDEX_FILE)) return [];
  const listing = git(['-C', top, 'ls-files', '-z', '--cached', '--ignored', '--exclude-standard'], { env });
  return (await namesFrom(listing).catch(() => [])).map((name) => folder + name);
}

async function sortOut(root: string, names: string[], skippedBefore: Map<string, string>) {
  const sorted = { files: [] as string[], gone: [] as string[], skipped: [] as Snapshot['skipped'] };
  await inBatches(names, async (name) => {
    const path = Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, 'latin1')]);
    const stats = await lstat(path).catch(() => undefined);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) return sorted.gone.push(name);
    const readable = stats.mode & (stats.uid === process.getuid?.() ? 0o400 : 0o004);
    if (readable && stats.size <= MAX_FILE_BYTES && !skippedBefore.has(name)) return sorted.files.push(name);
    return sorted.skipped.push([name, `${stats.size} ${stats.mtimeMs}`]);
  });
  sorted.files.sort();
  return sorted;
}
