// A session is open while the file `open` is in its folder. Supervisors on every host watch that file.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Sandboxing, Session } from '../domain/tools.ts';
import { answerableTasks, digest, removeTree, sessionFolder, taskFolder } from './folders.ts';
import { leaveStore } from './object-store.ts';
import { CLOSER } from './supervisor.ts';
import { findProgram, ifPresent, MACHINE, unless } from './system.ts';
import { removeTemps } from './temp-notes.ts';

/** With this a commit works at once. A repository's own settings, and the task's variables, outrank it. */
const GITCONFIG = '[user]\n\tname = Holdfast\n\temail = holdfast@localhost\n[init]\n\tdefaultBranch = main\n';

export async function openSession(dataDir: string, session: Session): Promise<void> {
  const [task, folder] = [taskFolder(dataDir, session.task_uid), sessionFolder(dataDir, session)];
  if (isOpen(folder)) return;
  for (const path of answerableTasks(dataDir, session)) await mkdir(path, { recursive: true, mode: 0o700 });
  const folders = [join(task, 'home'), join(task, 'tmp'), join(folder, 'jobs')];
  await Promise.all(folders.map((path) => mkdir(path, { recursive: true })));
  await writeFile(join(task, 'home/.gitconfig'), GITCONFIG, { flag: 'wx' }).catch(unless('EEXIST', 'EACCES'));
  await writeFile(join(folder, 'open'), '');
}

/** Notes how commands are isolated, as that is what they will be permitted by. */
export async function promiseSandboxing(folder: string, sandboxing: Sandboxing): Promise<void> {
  await ifPresent(writeFile(join(folder, 'promised'), String(isolationLevel(sandboxing))));
}

/** A command that needed no approval on one worker must not run bare on another. */
export function keepsPromise(folder: string, sandboxing: Sandboxing, network: boolean): boolean {
  const promised = existsSync(join(folder, 'promised')) ? Number(readFileSync(join(folder, 'promised'), 'utf8')) : 0;
  return isolationLevel(sandboxing) >= Math.min(promised, network ? 2 : 1);
}

function isolationLevel(sandboxing: Sandboxing): number {
  if (sandboxing.mode === 'none') return 0;
  return sandboxing.mode === 'isolated' && sandboxing.network_problem ? 1 : 2;
}

export const isOpen = (folder: string): boolean => existsSync(join(folder, 'open'));

export function requireOpen(folder: string): void {
  if (!isOpen(folder)) throw new Error('The turn that made this call is over.');
}

/** Stands in the environment of every process of the session. */
export const markOf = (folder: string): string => digest(folder, 16);

export const closeSession = (dataDir: string, session: Session): Promise<void> =>
  closeFolder(sessionFolder(dataDir, session));

/** Ends the task's processes, and removes its home, variables and baseline. Its workspace, `root`, stays. */
export async function removeTaskData(dataDir: string, taskUid: string, root: string): Promise<void> {
  const task = taskFolder(dataDir, taskUid);
  const names = (await ifPresent(readdir(join(task, 'sessions')))) ?? [];
  await Promise.all(names.map((name) => closeFolder(join(task, 'sessions', name))));
  await removeTree(task);
  await leaveStore(dataDir, root, task);
}

async function closeFolder(folder: string): Promise<void> {
  await rm(join(folder, 'open'), { force: true });
  // A supervisor takes this lock before it looks whether the session is open, so without it none has started.
  if (existsSync(join(folder, 'lock'))) {
    const args = ['-e', CLOSER, folder, markOf(folder), MACHINE];
    await once(spawn(findProgram('perl') ?? 'perl', args, { stdio: 'ignore', env: {} }), 'exit');
  }
  await removeTemps(folder);
  await removeTree(folder);
}
