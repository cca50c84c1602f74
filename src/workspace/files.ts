import { randomBytes } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { type FileHandle, lstat, open, readdir, rename, rm, writeFile } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { Refusal } from '../domain/errors.ts';
import { MAX_UPLOAD_BYTES } from '../domain/limits.ts';
import type { FileEntry } from '../domain/views.ts';
import { atPath, type Place, pathTo, type Root } from './paths.ts';
import { HAS_PROC, ifPresent, inBatches } from './system.ts';
import { TEMP_PREFIX } from './temp-notes.ts';

export type Entry =
  | { type: 'directory'; entries: FileEntry[] }
  /** The stream must be read to its end or destroyed. */
  | { type: 'file'; size: number; stream: Readable };

export interface OpenFile {
  handle: FileHandle;
  stats: Stats;
}

/** Without O_NONBLOCK, opening a FIFO would wait for a writer. */
const OPEN_FOR_READING = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export const openEntry = (root: string, path: string): Promise<Entry> =>
  atPath({ path: root }, path, {}, async (place) => {
    if ((await lstat(pathTo(place))).isDirectory()) return { type: 'directory', entries: await listFolder(place) };
    const { handle, stats } = await openFile(place);
    // A file that grows must not outrun the size that was announced.
    const stream = handle.createReadStream({ end: Math.max(stats.size - 1, 0) });
    return { type: 'file', size: stats.size, stream };
  });

/** Replaces the file at once, when all of it has arrived. */
export const putFile = (root: string, path: string, content: Readable): Promise<FileEntry> =>
  atPath({ path: root }, path, { makeParents: true }, async (place) => {
    const temp = await writeBeside(place, 'upload', bounded(content));
    try {
      const stats = await lstat(pathTo(temp));
      await rename(pathTo(temp), pathTo(place));
      return entryOf(place.name, stats);
    } finally {
      await rm(pathTo(temp), { force: true });
    }
  });

export const uploadTooLarge = (): Refusal =>
  new Refusal(413, 'upload_too_large', `A file may have at most ${MAX_UPLOAD_BYTES} bytes. Split it.`);

async function* bounded(content: Readable): AsyncGenerator<Buffer> {
  let bytes = 0;
  // The sender's connection stays open, so that it can be told of a refusal.
  for await (const chunk of content.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > MAX_UPLOAD_BYTES) throw uploadTooLarge();
    yield chunk;
  }
}

async function openFile(place: Place): Promise<OpenFile> {
  const handle = await open(pathTo(place), OPEN_FOR_READING);
  const stats = await handle.stat();
  if (stats.isFile()) return { handle, stats };
  await handle.close();
  throw notAFile(place, stats);
}

export async function withFile<T>(place: Place, use: (file: OpenFile) => Promise<T>): Promise<T> {
  const file = await openFile(place);
  try {
    return await use(file);
  } finally {
    await file.handle.close();
  }
}

export const readFileAt = <T>(root: Root, path: string, read: (file: OpenFile) => Promise<T>): Promise<T> =>
  atPath(root, path, {}, (place) => withFile(place, read));

export async function readBytes(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

export const tempPrefix = (label: string): string => `${TEMP_PREFIX}${label}-`;

/** Writes a temporary file that can be renamed over `place`, with the mode of the file that is there. */
export async function writeBeside(
  place: Place,
  label: string,
  content: Buffer | AsyncIterable<Buffer>,
  beforeMaking?: (temp: Place) => Promise<void>,
): Promise<Place> {
  const existing = await ifPresent(lstat(pathTo(place)));
  if (existing && !existing.isFile()) throw notAFile(place, existing);
  const name = `${tempPrefix(label)}${randomBytes(6).toString('hex')}.tmp`;
  const temp = { folder: place.folder, name, relative: place.relative.slice(0, -place.name.length) + name };
  await beforeMaking?.(temp);
  const handle = await open(pathTo(temp), 'wx');
  try {
    if (existing && process.getuid?.() === 0) await handle.chown(existing.uid, existing.gid).catch(() => {});
    if (existing) await handle.chmod(existing.mode & 0o777);
    await writeFile(handle, content);
    await handle.datasync();
    return temp;
  } catch (error) {
    await rm(pathTo(temp), { force: true });
    throw error;
  } finally {
    await handle.close();
  }
}

/** Sorted by name. */
export async function listFolder(place: Place): Promise<FileEntry[]> {
  const handle = await open(pathTo(place), OPEN_FOR_READING | constants.O_DIRECTORY);
  try {
    const folder = HAS_PROC ? `/proc/self/fd/${handle.fd}` : pathTo(place);
    const describe = async (name: string) => {
      const stats = await ifPresent(lstat(`${folder}/${name}`));
      return stats ? [entryOf(name, stats)] : [];
    };
    return (await inBatches((await readdir(folder)).sort(), describe)).flat();
  } finally {
    await handle.close();
  }
}

function entryOf(name: string, stats: Stats): FileEntry {
  return { name, type: typeOf(stats), size: stats.size, modified_at: stats.mtime.toISOString() };
}

function typeOf(stats: Stats): FileEntry['type'] {
  if (stats.isFile()) return 'file';
  if (stats.isDirectory()) return 'directory';
  return stats.isSymbolicLink() ? 'symlink' : 'other';
}

export const notAFile = ({ relative }: Place, stats: Stats): Refusal =>
  new Refusal(409, 'not_a_file', `"${relative}" is ${stats.isDirectory() ? 'a folder' : 'not a regular file'}.`);
