// What a sandboxed command sees of the machine: the system's programs, and the toolchains on PATH.
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { isWithin, searchPath } from './system.ts';

export const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store', '/gnu/store'];

/** What programs need from beside their `bin` or `shims`. The rest stays out: Cargo, for one, keeps its token there. */
const TOOLCHAIN_PARTS =
  /^(s?bin|shims|lib(64|exec)?|include|share|ssl|conf|versions?|installs|plugins|pyvenv\.cfg|Cellar|opt|x86_64-.*|aarch64-.*)$/;
const GO_PARTS = /^(pkg|src|go\.env|VERSION)$/;
/** In ~/.local, `share` also holds keyrings and the data of every application. */
const USER_PARTS = ['lib', 'pipx', 'share/pipx', 'share/uv/python', 'share/uv/tools'];

/** Version managers find their installations from $HOME, which is another one in the sandbox. */
const MANAGERS = [
  { variable: 'RUSTUP_HOME', folder: '.rustup', parts: ['toolchains', 'settings.toml'] },
  { variable: 'ASDF_DATA_DIR', folder: '.asdf', parts: [] },
  { variable: 'VOLTA_HOME', folder: '.volta', parts: ['tools', 'layout.v3', 'layout.v4'] },
  { variable: 'MISE_DATA_DIR', folder: '.local/share/mise', parts: [] },
];

export interface Toolchains {
  /** To mount read-only. */
  paths: string[];
  env: Record<string, string>;
}

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** Where the service and its user keep what no command may read, as real paths. */
export function privatePaths(dataDir: string): { data: string[]; folders: string[]; files: string[] } {
  const real = (...paths: string[]) => [...new Set(paths.map((path) => realPathOf(path) ?? resolve(path)))];
  return {
    data: real(dataDir, process.env.HOLDFAST_DATA || '.holdfast'),
    folders: real(homedir(), '.'),
    files: real('.env', process.env.HOLDFAST_CONFIG || 'holdfast.yml'),
  };
}

/** PATH without the folders that npm adds for the service's own packages. */
export const commandPath = (): string[] =>
  [...new Set([...searchPath(), dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'])].filter(
    (folder) => !folder.includes('/node_modules/'),
  );

export function findToolchains(dataDir: string): Toolchains {
  const { data, folders } = privatePaths(dataDir);
  const holdsPrivate = (path: string) => [...data, ...folders].some((folder) => isWithin(folder, path));
  const mayShow = (path: string) => {
    const real = realPathOf(path);
    return real !== undefined && !holdsPrivate(real) && !data.some((folder) => isWithin(real, folder));
  };
  const partsFor = (bin: string): string[] => {
    const prefix = dirname(bin);
    if (!/^(s?bin|shims|condabin)$/.test(basename(bin)) || !mayShow(prefix)) return [bin];
    if (basename(prefix) === '.local') return [bin, ...USER_PARTS.map((part) => join(prefix, part))];
    const isGo = existsSync(join(prefix, 'pkg/tool'));
    const parts = namesIn(prefix).filter((name) => TOOLCHAIN_PARTS.test(name) || (isGo && GO_PARTS.test(name)));
    return [bin, ...parts.map((name) => join(prefix, name))];
  };

  const onPath = commandPath().filter(mayShow);
  const bins = new Set([...onPath, ...onPath.flatMap(linkedBins)]);
  const paths = [...bins].filter((bin) => !inSystem(bin, folders)).flatMap(partsFor);
  const env: Record<string, string> = { PATH: onPath.join(':') };
  for (const { variable, folder, parts } of MANAGERS) {
    const root = process.env[variable] ?? join(homedir(), folder);
    if (!mayShow(root)) continue;
    env[variable] = root;
    paths.push(...parts.map((part) => join(root, part)));
  }
  const shown = [...new Set(paths)].filter(mayShow);
  return { paths: shown.filter((path) => !shown.some((other) => other !== path && isWithin(path, other))), env };
}

/** Seen anyway, unless it lies in a private folder that is covered up, such as a home under /usr. */
function inSystem(path: string, privateFolders: string[]): boolean {
  const system = SYSTEM_FOLDERS.find((folder) => isWithin(path, folder));
  return system !== undefined && !privateFolders.some((folder) => isWithin(folder, system) && isWithin(path, folder));
}

/** The `bin` folders that links in this one lead to, as when ~/bin/node points into a version manager. */
function linkedBins(bin: string): string[] {
  if (/^(\/usr)?\/s?bin$/.test(bin)) return [];
  const targets = namesIn(bin).map((name) => dirname(realPathOf(join(bin, name)) ?? bin));
  return targets.filter((folder) => basename(folder) === 'bin' && !folder.includes('/node_modules/'));
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}
