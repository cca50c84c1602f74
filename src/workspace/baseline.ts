// The workspace as it stood just before a task first could change it. A task that only reads never has one.
// It is a git index and a tree in the workspace's store, and starts from that of the task before.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../domain/errors.ts';
import { captureAfresh, EMPTY_SNAPSHOT, hasFiles, type Snapshot } from './capture.ts';
import { removeTree, requireWorkspace } from './folders.ts';
import { joinStore, leaveStore, type Store } from './object-store.ts';
import { makeRepository } from './repository.ts';
import { ifPresent } from './system.ts';

/** That of an empty workspace has no store. */
export type Baseline = (Snapshot & { store?: string }) | { problem: string };

export const baselineFolder = (task: string): string => join(task, 'baseline');
export const indexOf = (task: string): string => join(baselineFolder(task), 'index');

export async function readBaseline(task: string): Promise<Baseline | undefined> {
  const recorded = await ifPresent(readFile(join(baselineFolder(task), 'snapshot.json'), 'utf8'));
  return recorded === undefined ? undefined : JSON.parse(recorded);
}

/** What this process is recording, by workspace. One at a time, so that tasks that start together make one copy. */
const underWay = new Map<string, Promise<void>>();

/** On abort it only stops waiting: the work goes on, and the next attempt finds it further along. */
export async function requireBaseline(dataDir: string, root: string, task: string, signal: AbortSignal): Promise<void> {
  let aborted: Promise<unknown> | undefined;
  while (!existsSync(baselineFolder(task))) {
    signal.throwIfAborted();
    aborted ??= once(signal, 'abort');
    let turn = underWay.get(root)?.catch(() => {});
    if (!turn) {
      turn = record(dataDir, root, task).finally(() => underWay.delete(root));
      underWay.set(root, turn);
    }
    await Promise.race([turn, aborted]);
  }
}

/** Only the first attempt that gets through counts, and none of the task's changes can come before that. */
async function record(dataDir: string, root: string, task: string): Promise<void> {
  const draft = await mkdtemp(`${baselineFolder(task)}-`);
  try {
    const isEmpty = (await ifPresent(readdir(root)))?.length === 0;
    // The task can do its work without a baseline; whoever asks for the diff is told.
    const baseline: Baseline = isEmpty
      ? EMPTY_SNAPSHOT
      : await copy(dataDir, root, task, draft, true)
          .catch(() => copy(dataDir, root, task, draft, false))
          .catch((error) => ({ problem: messageOf(error) }));
    await requireWorkspace(root);
    await writeFile(join(draft, 'snapshot.json'), JSON.stringify(baseline), { flush: !isEmpty });
    await rename(draft, baselineFolder(task));
  } catch (error) {
    await removeTree(draft);
    if (!existsSync(task)) await leaveStore(dataDir, root, task);
    if (!existsSync(baselineFolder(task))) throw error;
  }
}

/** Building on another baseline fails if that is damaged, or is removed just then. */
async function copy(dataDir: string, root: string, task: string, draft: string, buildOn: boolean): Promise<Baseline> {
  const store = await joinStore(dataDir, root, task, draft);
  const latest = buildOn ? await latestIn(store) : undefined;
  const start = { store: store.name, index: latest?.index, addsToStore: true };
  const repository = await makeRepository(dataDir, root, draft, start);
  const snapshot = await captureAfresh(repository, latest?.snapshot ?? EMPTY_SNAPSHOT);
  await repository.vouchForIndex();
  return { ...snapshot, store: store.name };
}

async function latestIn({ name, members }: Store): Promise<{ snapshot: Snapshot; index: string } | undefined> {
  for (const task of members) {
    const snapshot = await readBaseline(task);
    if (!snapshot || 'problem' in snapshot || snapshot.store !== name) continue;
    if (hasFiles(snapshot)) return { snapshot, index: indexOf(task) };
  }
}
