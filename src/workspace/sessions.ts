// A session is open while the file `open` is in its folder. Supervisors on every host watch that file.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Session } from '../domain/tools.ts';
import { digest, removeTree, sessionFolder, taskFolder } from './folders.ts';
import { furnish } from './sandbox.ts';
import { CLOSER } from './supervisor.ts';
import { findProgram, ifPresent, MACHINE } from './system.ts';

export async function openSession(dataDir: string, session: Session): Promise<void> {
  const folder = sessionFolder(dataDir, session);
  if (isOpen(folder)) return;
  await furnish(taskFolder(dataDir, session.task_uid));
  await mkdir(join(folder, 'jobs'), { recursive: true });
  await writeFile(join(folder, 'open'), '');
}

export const isOpen = (folder: string): boolean => existsSync(join(folder, 'open'));

export function requireOpen(folder: string): void {
  if (!isOpen(folder)) throw new Error('The turn that made this call is over.');
}

/** Stands in the environment of every process of the session. */
export const markOf = (folder: string): string => digest(folder, 16);

export const closeSession = (dataDir: string, session: Session): Promise<void> =>
  closeFolder(sessionFolder(dataDir, session));

/** Ends the task's processes, and removes its home, variables and baseline. The workspace stays. */
export async function removeTaskData(dataDir: string, taskUid: string): Promise<void> {
  const sessions = join(taskFolder(dataDir, taskUid), 'sessions');
  const names = (await ifPresent(readdir(sessions))) ?? [];
  await Promise.all(names.map((name) => closeFolder(join(sessions, name))));
  await removeTree(taskFolder(dataDir, taskUid));
}

async function closeFolder(folder: string): Promise<void> {
  await rm(join(folder, 'open'), { force: true });
  // A supervisor takes this lock before it looks whether the session is open, so without it none has started.
  if (existsSync(join(folder, 'lock'))) {
    const args = ['-e', CLOSER, folder, markOf(folder), MACHINE];
    await once(spawn(findProgram('perl') ?? 'perl', args, { stdio: 'ignore', env: {} }), 'exit');
  }
  await removeTree(folder);
}
