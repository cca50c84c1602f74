// Checking a path and then using it leaves a moment in which a running job can swap a folder for a symlink.
// So a path is walked one name at a time, each folder is held open, and the kernel never follows a link for us.
import { constants } from 'node:fs';
import { type FileHandle, mkdir, open, readlink, realpath } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { codeOf, Refusal } from '../domain/errors.ts';
import { workspaceGone } from './folders.ts';
import { HAS_PROC, isWithin, unless } from './system.ts';

/** Where sandboxed commands see a server workspace. */
export const WORKSPACE_MOUNT = '/workspace';

const MAX_LINKS = 40;
const MAX_PATH_BYTES = 4096;
const MAX_DEPTH = 256;
const OPEN_FOLDER = constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW;

export interface Root {
  path: string;
  /** Real paths that stay out of reach even if they lie inside, such as the data folder. */
  hidden?: string[];
}

/** A name in a folder that is held open. It need not exist. */
export interface Place {
  /** Reaches that very folder, whatever has been renamed since. */
  folder: string;
  name: string;
  /** From the workspace, with no links in it. */
  relative: string;
}

interface HeldFolder {
  name: string;
  handle: FileHandle;
  path: string;
}

export const pathTo = ({ folder, name }: Place): string => `${folder}/${name}`;

/** Runs `use` on the place that `path` names, turning the system's complaints into refusals. */
export async function atPath<T>(
  root: Root,
  path: string,
  options: { makeParents?: boolean },
  use: (place: Place) => Promise<T>,
): Promise<T> {
  if (path.includes('\0')) throw new Refusal(400, 'invalid_path', 'A path must not hold a NUL.');
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) throw tooLong();
  const top = await holdRoot(root.path);
  const below: HeldFolder[] = [];
  try {
    return await use(await walk({ ...options, root, top, below }, path));
  } catch (error) {
    throw refusalFor(error, path) ?? error;
  } finally {
    await Promise.all([top, ...below].map(({ handle }) => handle.close()));
  }
}

async function holdRoot(path: string): Promise<HeldFolder> {
  try {
    const real = await realpath(path);
    return await hold(real, real);
  } catch (error) {
    throw codeOf(error) === 'EMFILE' ? error : workspaceGone(path);
  }
}

async function hold(path: string, name: string): Promise<HeldFolder> {
  const handle = await open(path, OPEN_FOLDER);
  return { name, handle, path: HAS_PROC ? `/proc/self/fd/${handle.fd}` : path };
}

interface Walk {
  root: Root;
  top: HeldFolder;
  below: HeldFolder[];
  makeParents?: boolean;
}

async function walk({ root, top, below, makeParents }: Walk, path: string): Promise<Place> {
  const outside = () =>
    new Refusal(403, 'outside_workspace', `"${path}" leads out of the workspace. Use a path inside it.`);
  const ahead: string[] = [];
  const follow = async (target: string) => {
    let rest = target;
    if (isAbsolute(target)) {
      const alias = [top.name, root.path, WORKSPACE_MOUNT].find((folder) => isWithin(target, folder));
      if (alias === undefined) throw outside();
      rest = target.slice(alias.length);
      await Promise.all(below.splice(0).map(({ handle }) => handle.close()));
    }
    ahead.unshift(...rest.split('/').filter((name) => name !== '' && name !== '.'));
  };

  await follow(path);
  for (let links = 0; ; ) {
    const name = ahead.shift() ?? '.';
    if (name === '..') {
      const left = below.pop();
      if (!left) throw outside();
      await left.handle.close();
      continue;
    }
    const relative = join(...below.map((held) => held.name), name);
    if (root.hidden?.includes(join(top.name, relative))) throw outside();
    const place = { folder: (below.at(-1) ?? top).path, name, relative };
    const target = await linkTarget(pathTo(place));
    if (target !== undefined) {
      if (++links > MAX_LINKS) throw new Refusal(400, 'invalid_path', `"${path}" is a loop of symlinks.`);
      await follow(target);
    } else if (ahead.length === 0) {
      return place;
    } else {
      if (below.length + ahead.length > MAX_DEPTH) throw tooLong();
      // A path that climbs again may yet be refused, and must have made nothing by then.
      if (makeParents && !ahead.includes('..')) await mkdir(pathTo(place)).catch(unless('EEXIST'));
      below.push(await hold(pathTo(place), name));
    }
  }
}

const linkTarget = (path: string): Promise<string | undefined> => readlink(path).catch(unless('EINVAL', 'ENOENT'));

const tooLong = () => new Refusal(400, 'invalid_path', 'The path is too long.');

const COMPLAINTS: Record<string, [status: number, code: string, complaint: string]> = {
  ENOENT: [404, 'file_not_found', 'does not exist'],
  ENOTDIR: [409, 'not_a_folder', 'goes through something that is not a folder'],
  EISDIR: [409, 'not_a_file', 'is a folder'],
  ENXIO: [409, 'not_a_file', 'is not a regular file'],
  ELOOP: [409, 'path_changed', 'became a symlink while it was being opened'],
  ENAMETOOLONG: [400, 'invalid_path', 'has a name that is too long'],
  EACCES: [403, 'permission_denied', 'is closed by its permissions'],
  EPERM: [403, 'permission_denied', 'is closed by its permissions'],
  EROFS: [403, 'permission_denied', 'is on a read-only file system'],
  ENOSPC: [507, 'disk_full', 'cannot be written: the disk is full'],
  EDQUOT: [507, 'disk_full', 'cannot be written: the disk quota is used up'],
};

function refusalFor(error: unknown, path: string): Refusal | undefined {
  const complaint = COMPLAINTS[codeOf(error) ?? ''];
  return complaint && new Refusal(complaint[0], complaint[1], `"${path}" ${complaint[2]}.`);
}
