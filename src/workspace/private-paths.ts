import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { realPathOf } from './system.ts';

/** Where the service and its user keep what no command may read, as real paths. */
export interface PrivatePaths {
  /** Ours, and that of a stack beside it when we serve a user's own folder. Hidden even inside a workspace. */
  data: string[];
  /** The home, and the folder that the service was started in. Toolchains below them may be shown. */
  folders: string[];
  files: string[];
}

export function privatePaths(dataDir: string): PrivatePaths {
  const real = (...paths: string[]) => [...new Set(paths.map((path) => realPathOf(path) ?? resolve(path)))];
  return {
    data: real(dataDir, process.env.HOLDFAST_DATA || '.holdfast'),
    folders: real(homedir(), '.'),
    files: real('.env', process.env.HOLDFAST_CONFIG || 'holdfast.yml'),
  };
}
