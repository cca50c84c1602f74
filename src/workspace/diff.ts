// What a task changed: the workspace is recorded when the task begins, and again when someone asks.
import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { messageOf } from '../domain/errors.ts';
import type { Session } from '../domain/tools.ts';
import { capture, EMPTY_SNAPSHOT, type Snapshot } from './capture.ts';
import { removeTree, requireWorkspace, taskFolder, workspaceFolder } from './folders.ts';
import { makeRepository, noDiff, type Repository } from './repository.ts';
import { ifPresent } from './system.ts';

type Task = Pick<Session, 'task_uid' | 'workspace'>;
type Baseline = Snapshot | { problem: string };

/** Records the workspace as the task found it. Only the first call that gets through counts. */
export async function snapshotWorkspace(dataDir: string, task: Task, folder?: string): Promise<void> {
  const baseline = baselineOf(dataDir, task);
  if (existsSync(baseline)) return;
  const root = folder ?? workspaceFolder(dataDir, task.workspace);
  const draft = await mkdtemp(`${baseline}-`);
  try {
    let snapshot: Baseline = EMPTY_SNAPSHOT;
    if ((await readdir(root)).length > 0) {
      // The task can do its work without a baseline; whoever asks for the diff is told.
      snapshot = await makeRepository(dataDir, root, draft)
        .then((repository) => capture(repository, EMPTY_SNAPSHOT))
        .catch((error) => ({ problem: messageOf(error) }));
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
  const before: Baseline = JSON.parse(recorded);
  if ('problem' in before) throw noDiff(`the workspace could not be recorded when the task began: ${before.problem}`);
  const root = folder ?? workspaceFolder(dataDir, task.workspace);
  await requireWorkspace(root);

  const scratch = await mkdtemp(`${baseline}-`);
  try {
    const repository = await makeRepository(dataDir, root, scratch, baseline);
    const after = await capture(repository, before);
    const patch = Readable.from(patchBetween(repository, before, after), { objectMode: false });
    return patch.once('close', () => removeTree(scratch).catch(() => {}));
  } catch (error) {
    await removeTree(scratch);
    throw error;
  }
}

const baselineOf = (dataDir: string, task: Task) => join(taskFolder(dataDir, task.task_uid), 'baseline');

async function* patchBetween(repository: Repository, before: Snapshot, after: Snapshot): AsyncGenerator<Buffer> {
  const [was, is] = [new Map(before.skipped), new Map(after.skipped)];
  for (const name of new Set([...was.keys(), ...is.keys()])) {
    if (was.get(name) === is.get(name)) continue;
    yield Buffer.from(`# Changed, but too large or unreadable for a patch: ${JSON.stringify(name)}\n`, 'latin1');
  }
  yield* repository.git(['diff-tree', '-r', '--patch', '--binary', '--find-renames', before.tree, after.tree]);
}
