// Where things are in the data folder:
//
//   workspaces/<name>, owners/<hash>/<name>    the users' files
//   tasks/<uid>/{home,tmp,variables,baseline}  what a task keeps between turns
//   tasks/<uid>/sessions/<id>/jobs/<job>       what lasts for one turn
//   stores/<workspace>/<id>                    the content of the baselines of a workspace's tasks
//   etc/<version>                              the sandbox's /etc
//   slots/<machine>                            one lock for each running job
import { createHash } from 'node:crypto';
import { chmod, mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { codeOf, WorkspaceUnavailable } from '../domain/errors.ts';
import { Name, parseRequest } from '../domain/requests.ts';
import type { Session, WorkspaceRef } from '../domain/tools.ts';
import { ifPresent } from './system.ts';

/** A file name that stands for any text. */
export const digest = (text: string, chars: number): string =>
  createHash('sha256').update(text, 'utf16le').digest('hex').slice(0, chars);

const fileName = (id: string): string => (Name.safeParse(id).success ? id : digest(id, 32));

export function workspaceFolder(dataDir: string, { name, owner }: Pick<WorkspaceRef, 'name' | 'owner'>): string {
  const parent = owner === undefined ? 'workspaces' : join('owners', digest(owner, 32));
  return resolve(dataDir, parent, parseRequest(Name, name));
}

export const taskFolder = (dataDir: string, taskUid: string): string => resolve(dataDir, 'tasks', fileName(taskUid));

/** The folders of the tasks whose diffs show what this session changes. */
export const answerableTasks = (dataDir: string, { task_uid, ancestors = [] }: Session): string[] =>
  [...ancestors, task_uid].map((uid) => taskFolder(dataDir, uid));

export const sessionFolder = (dataDir: string, session: Session): string =>
  join(taskFolder(dataDir, session.task_uid), 'sessions', fileName(session.id));

export async function makeWorkspace(dataDir: string, ref: WorkspaceRef): Promise<void> {
  await mkdir(workspaceFolder(dataDir, ref), { recursive: true });
}

export const removeWorkspace = (dataDir: string, ref: WorkspaceRef): Promise<void> =>
  removeTree(workspaceFolder(dataDir, ref));

export const workspaceGone = (root: string): WorkspaceUnavailable =>
  new WorkspaceUnavailable(`The workspace's folder ${root} cannot be reached. Mount or restore it, then try again.`);

export async function requireWorkspace(root: string): Promise<void> {
  const stats = await stat(root).catch(() => undefined);
  if (!stats?.isDirectory()) throw workspaceGone(root);
}

/** Also removes read-only folders, such as Go's module cache leaves. */
export async function removeTree(folder: string): Promise<void> {
  const remove = () => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  try {
    await remove();
  } catch (error) {
    if (codeOf(error) !== 'EACCES' && codeOf(error) !== 'EPERM') throw error;
    await makeWritable(folder);
    await remove();
  }
}

async function makeWritable(folder: string): Promise<void> {
  await ifPresent(chmod(folder, 0o700));
  for (const entry of (await ifPresent(readdir(folder, { withFileTypes: true }))) ?? []) {
    if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
  }
}
