import { accessSync, constants, existsSync, readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** Gives undefined for a file that is not there. */
export async function ifPresent<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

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
