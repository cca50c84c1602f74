// What this machine knows of the folders that it serves. All of it is kept in the user's data folder, not in theirs.
import { link, mkdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import type { HoldfastOptions } from '../client/index.ts';
import { headline } from '../domain/content.ts';
import { codeOf, HoldfastError } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';
import { digest } from '../workspace/folders.ts';
import { ifPresent } from '../workspace/system.ts';

export interface Folder {
  path: string;
  /** The same for two clients exactly when they share both the folder and the record of what has run in it. */
  id: string;
  label: string;
}

export async function identifyFolder(dataDir: string, given: string): Promise<Folder> {
  const path = await ifPresent(realpath(given));
  if (!path || !(await stat(path)).isDirectory()) {
    throw new HoldfastError('no_such_folder', `"${given}" is not a folder. Make it first, or name another.`);
  }
  const id = digest(`${await installationId(dataDir)}:${path}`, 32);
  return { path, id, label: headline(`${path} on ${hostname()}`, 1000) };
}

export const defaultName = ({ path, id }: Folder): string =>
  `${
    basename(path)
      .replace(/[^\w-]+/g, '_')
      .slice(0, 40) || 'root'
  }-${id.slice(0, 8)}`;

/** Lets later commands serve the workspace again without being told where it is. */
export const rememberFolder = (dataDir: string, api: HoldfastOptions, name: string, folder: Folder): Promise<void> =>
  publish(notePath(dataDir, api, name), JSON.stringify(folder), rename);

export async function recallFolder(dataDir: string, api: HoldfastOptions, name: string): Promise<Folder | undefined> {
  const note = await ifPresent(readFile(notePath(dataDir, api, name), 'utf8'));
  return note === undefined ? undefined : JSON.parse(note);
}

const notePath = (dataDir: string, { url, owner }: HoldfastOptions, name: string): string =>
  join(dataDir, 'folders', digest(JSON.stringify([url, owner, name]), 32));

async function installationId(dataDir: string): Promise<string> {
  const path = join(dataDir, 'id');
  // Of several first starts at once, one link wins.
  await publish(path, newId('machine'), link).catch((error) => {
    if (codeOf(error) !== 'EEXIST') throw error;
  });
  return readFile(path, 'utf8');
}

/** Nobody ever reads half of the file. */
async function publish(path: string, content: string, move: typeof rename): Promise<void> {
  const draft = `${path}.${newId('draft')}`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFile(draft, content);
  await move(draft, path).finally(() => rm(draft, { force: true }));
}
