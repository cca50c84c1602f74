import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

/** Where programs that the machine lacks are installed, once for all of a user's stacks. */
export const programCache = (): string => join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'holdfast');

/** Holds links to the sandbox's programs and nothing else, as what is on PATH is also on offer to commands. */
export const sandboxProgramLinks = (): string => join(programCache(), 'bin');

export function addToPath(folder: string): void {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  if (!folders.includes(folder)) process.env.PATH = [...folders, folder].join(delimiter);
}
