// What a task changed: its baseline, against the workspace as it is when someone asks.
import { link, mkdtemp, rename, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Session } from '../domain/tools.ts';
import { baselineFolder, indexOf, readBaseline } from './baseline.ts';
import { captureChanges, changesTo, hasFiles, MANY_FILES, type Snapshot } from './capture.ts';
import { removeTree, requireWorkspace, taskFolder, workspaceFolder } from './folders.ts';
import { makeRepository, noDiff, type Repository } from './repository.ts';

type Task = Pick<Session, 'task_uid' | 'workspace'>;

/** A patch for `git apply`. The stream must be read to its end or destroyed. */
export async function diffWorkspace(
  dataDir: string,
  { task_uid, workspace }: Task,
  folder?: string,
): Promise<Readable> {
  const task = taskFolder(dataDir, task_uid);
  const before = await readBaseline(task);
  if (!before) return Readable.from([]);
  if ('problem' in before)
    throw noDiff(`the workspace could not be recorded before its first change: ${before.problem}`);
  const root = folder ?? workspaceFolder(dataDir, workspace);
  await requireWorkspace(root);

  // What a diff adds stays out of the store, which would otherwise keep every version that anyone looked at.
  const scratch = await mkdtemp(`${baselineFolder(task)}-`);
  try {
    const index = hasFiles(before) ? indexOf(task) : undefined;
    const repository = await makeRepository(dataDir, root, scratch, { store: before.store, index });
    let changes = await changesTo(repository, before);
    if (changes.modified.length >= MANY_FILES) {
      await refreshIndex(repository, task);
      changes = await changesTo(repository, before);
    }
    const after = await captureChanges(repository, before, changes);
    const patch = Readable.from(patchBetween(repository, before, after), { objectMode: false });
    return patch.once('close', () => removeTree(scratch).catch(() => {}));
  } catch (error) {
    await removeTree(scratch);
    throw error;
  }
}

/** Notes the new times of files that were only touched, as by `sed -i`, so that the next diff need not read them. */
async function refreshIndex({ git, index, vouchForIndex }: Repository, task: string): Promise<void> {
  const { ino } = await stat(index);
  await buffer(git(['-c', 'core.fsync=index', 'update-index', '-q', '--refresh']));
  if ((await stat(index)).ino === ino) return;
  await vouchForIndex();
  await link(index, `${index}.kept`);
  await rename(`${index}.kept`, indexOf(task));
}

async function* patchBetween(repository: Repository, before: Snapshot, after: Snapshot): AsyncGenerator<Buffer> {
  const [was, is] = [new Map(before.skipped), new Map(after.skipped)];
  for (const name of new Set([...was.keys(), ...is.keys()])) {
    if (was.get(name) === is.get(name)) continue;
    yield Buffer.from(`# Changed, but too large or unreadable for a patch: ${JSON.stringify(name)}\n`, 'latin1');
  }
  if (before.tree === after.tree) return;
  yield* repository.git(['diff-tree', '-r', '--patch', '--binary', '--find-renames', before.tree, after.tree]);
}
