// What a sandboxed command sees of the machine: the system's programs, and the toolchains on PATH.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import type { PrivatePaths } from './private-paths.ts';
import { isWithin, namesIn, realPathOf, searchPath } from './system.ts';

export const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store', '/gnu/store'];

/** A folder with one of these is an installation and nothing else: of pyenv and its kin, conda, Node, a JDK, Go. */
const INSTALLATION_SIGNS = ['shims', 'conda-meta', 'include/node', 'lib/jvm.cfg', 'pkg/tool'];
/** Even there, these can hold a registry's token. */
const INSTALLATION_SECRETS = ['etc/npmrc', 'etc/conda', '.condarc', 'pip.conf'];
/** From any other folder, only what programs need beside their `bin`. Cargo, for one, keeps its token there. */
const PARTS = ['lib', 'lib64', 'libexec', 'include', 'share', 'pyvenv.cfg', 'Cellar', 'opt'];
/** In ~/.local, `share` also holds keyrings and the data of every application. */
const USER_PARTS = ['lib', 'pipx', 'share/pipx', 'share/uv/python', 'share/uv/tools'];

/** Version managers find their installations from $HOME, which is another one for commands. */
const MANAGERS = {
  RUSTUP_HOME: '.rustup',
  ASDF_DATA_DIR: '.asdf',
  VOLTA_HOME: '.volta',
  MISE_DATA_DIR: '.local/share/mise',
};

export interface Toolchains {
  /** To mount read-only, and to cover up inside them. */
  shown: string[];
  withheld: string[];
}

/** PATH without the folders that npm adds for the service's own packages. */
const commandPath = (): string[] =>
  [...new Set([...searchPath(), dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'])].filter(
    (folder) => !folder.includes('/node_modules/'),
  );

const managers = (): [variable: string, folder: string][] =>
  Object.entries(MANAGERS)
    .map(([variable, folder]): [string, string] => [variable, process.env[variable] ?? join(homedir(), folder)])
    .filter(([, folder]) => existsSync(folder));

export const toolchainEnv = (): Record<string, string> => ({
  PATH: commandPath().join(':'),
  ...Object.fromEntries(managers()),
});

export function findToolchains({ data, folders }: PrivatePaths): Toolchains {
  const mayShow = (path: string) => {
    const real = realPathOf(path);
    if (real === undefined || data.some((folder) => isWithin(real, folder))) return false;
    return !folders.some((folder) => isWithin(folder, real));
  };
  const neededFor = (bin: string): string[] => {
    const prefix = dirname(bin);
    if (!/^(s?bin|shims|condabin)$/.test(basename(bin)) || !mayShow(prefix)) return [bin];
    if (basename(prefix) === '.local') return [bin, ...USER_PARTS.map((part) => join(prefix, part))];
    if (INSTALLATION_SIGNS.some((sign) => existsSync(join(prefix, sign)))) return [prefix];
    return [bin, ...PARTS.map((part) => join(prefix, part))];
  };

  const onPath = commandPath().filter(mayShow);
  const bins = [...new Set([...onPath, ...onPath.flatMap(linkedBins)])].filter((bin) => !inSystem(bin, folders));
  const paths = [...new Set([...bins.flatMap(neededFor), ...managers().map(([, folder]) => folder)])].filter(mayShow);
  const secrets = [...paths, '/usr/local'].flatMap((path) => INSTALLATION_SECRETS.map((name) => join(path, name)));
  return {
    shown: paths.filter((path) => !paths.some((other) => other !== path && isWithin(path, other))),
    withheld: secrets.flatMap((path) => realPathOf(path) ?? []),
  };
}

/** Seen anyway, unless it lies in a private folder that is covered up, such as a home under /usr. */
function inSystem(path: string, privateFolders: string[]): boolean {
  const system = SYSTEM_FOLDERS.find((folder) => isWithin(path, folder));
  if (system === undefined) return false;
  return !privateFolders.some((folder) => folder !== system && isWithin(folder, system) && isWithin(path, folder));
}

/** The `bin` folders that links in this one lead to, as when ~/bin/node points into a version manager. */
function linkedBins(bin: string): string[] {
  if (/^(\/usr)?\/s?bin$/.test(bin)) return [];
  const programs = namesIn(bin).filter((name) => !/^(bwrap|slirp4netns)$/.test(name));
  const targets = programs.map((name) => dirname(realPathOf(join(bin, name)) ?? bin));
  return targets.filter((folder) => basename(folder) === 'bin' && !folder.includes('/node_modules/'));
}
