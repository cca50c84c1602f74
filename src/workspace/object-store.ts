// The git objects that a workspace's tasks share, so that each file is copied once. It takes no locks:
// a task joins with a file in `members`, and whoever manages to remove that folder may remove the store.
// A store's name is never used again, so a slow remover cannot harm the next one.
import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { digest, removeTree } from './folders.ts';
import { ifPresent, namesIn, unless } from './system.ts';

export interface Store {
  /** From the data folder, which hosts may mount in different places. */
  name: string;
  /** The folders of the tasks that use it, the latest to join first. */
  members: string[];
}

export const objectsOf = (dataDir: string, store: string): string => resolve(dataDir, store, 'objects');

const shelfOf = (dataDir: string, root: string) => resolve(dataDir, 'stores', digest(relative(dataDir, root), 32));
const storesOn = (shelf: string) => namesIn(shelf).map((name) => join(shelf, name));

const memberFile = (task: string) => `${Date.now()}-${basename(task)}`;
const taskOf = (member: string) => member.slice(member.indexOf('-') + 1);

/** A new store is built in `scratch`, so that nobody sees it without a member. */
export async function joinStore(dataDir: string, root: string, task: string, scratch: string): Promise<Store> {
  const shelf = shelfOf(dataDir, root);
  const enrol = (store: string) => writeFile(join(store, 'members', memberFile(task)), '').then(() => true);
  for (const store of storesOn(shelf)) {
    if (!(await ifPresent(enrol(store)))) continue;
    const members = (await readdir(join(store, 'members'))).sort().reverse();
    return { name: relative(dataDir, store), members: members.map((member) => join(dirname(task), taskOf(member))) };
  }
  const [draft, store] = [join(scratch, randomUUID()), join(shelf, randomUUID())];
  for (const name of ['', 'members', 'objects']) await mkdir(join(draft, name));
  await enrol(draft);
  await mkdir(shelf, { recursive: true, mode: 0o700 });
  await rename(draft, store);
  return { name: relative(dataDir, store), members: [task] };
}

/** For a task whose folder is gone. Also finishes what an earlier attempt left. */
export async function leaveStore(dataDir: string, root: string, task: string): Promise<void> {
  const shelf = shelfOf(dataDir, root);
  for (const store of storesOn(shelf)) {
    const members = join(store, 'members');
    for (const member of namesIn(members)) {
      if (taskOf(member) === basename(task)) await rm(join(members, member), { force: true });
    }
    if (await removeIfEmpty(members)) await removeTree(store);
  }
  await removeIfEmpty(shelf);
}

const removeIfEmpty = (folder: string) => ifPresent(rmdir(folder)).then(() => true, unless('ENOTEMPTY', 'EEXIST'));
