import { accessSync, constants, existsSync, readdirSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { codeOf } from '../domain/errors.ts';

/** Gives undefined for a file that is not there. */
export const ifPresent = <T>(operation: Promise<T>): Promise<T | undefined> => operation.catch(unless('ENOENT'));

/** Whether `path` is `folder` or lies below it. Both are absolute and normalised. */
export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === '/' ? folder : `${folder}/`);

export function mayAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export const searchPath = (): string[] => (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);

export const findProgram = (name: string): string | undefined =>
  [...searchPath(), '/usr/bin', '/bin']
    .map((folder) => join(folder, name))
    .find((path) => mayAccess(path, constants.X_OK));

export const HAS_PROC = existsSync('/proc/self/fd');

/** The same for two processes exactly when a pid means the same to both. */
export const MACHINE = HAS_PROC
  ? `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').slice(0, 8)}-${readlinkSync('/proc/self/ns/pid').replace(/\D/g, '')}`
  : hostname();

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/** For a `catch` that lets these errors pass. */
export const unless =
  (...codes: string[]) =>
  (error: unknown): undefined => {
    if (!codes.includes(codeOf(error) ?? '')) throw error;
  };

/** Like Promise.all over a map, without a promise for every item at once. */
export async function inBatches<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += 256)
    results.push(...(await Promise.all(items.slice(at, at + 256).map(work))));
  return results;
}
