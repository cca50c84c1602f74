// Builds bubblewrap's view of the file system.
import { existsSync, lstatSync, readlinkSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { privatePaths } from './private-paths.ts';
import { isWithin, realPathOf } from './system.ts';
import { findToolchains, SYSTEM_FOLDERS } from './toolchains.ts';

export interface Mount {
  source: string;
  target: string;
  writable?: boolean;
}

interface Step {
  target: string;
  args: string[];
}

export const readOnly = (path: string): Mount => ({ source: path, target: path });

/** Gives the arguments for `mounts` together with the machine's programs. Whatever is private in them is covered up. */
export function planMounts(dataDir: string): (mounts: Mount[]) => string[] {
  const own = privatePaths(dataDir);
  const { shown, withheld } = findToolchains(own);
  const system = SYSTEM_FOLDERS.filter(existsSync);
  const links = system.filter((path) => lstatSync(path).isSymbolicLink());
  const programs = [...system.filter((path) => !links.includes(path)), ...shown].map(readOnly);
  const secret = [...own.data, ...own.folders, ...own.files, ...withheld];
  const linkSteps = links.map((target) => ({ target, args: ['--symlink', readlinkSync(target), target] }));

  return (mounts) => {
    // A toolchain inside a user's own folder, such as its virtual environment, is as writable as the rest of it.
    const outside = programs.filter(({ source }) => !mounts.some((mount) => isWithin(source, mount.source)));
    const steps = [
      ...linkSteps,
      ...pins([...outside, ...mounts]),
      ...outside.flatMap((mount) => bind(mount, secret)),
      ...mounts.flatMap((mount) => bind(mount, own.data)),
    ];
    return steps.sort((a, b) => a.target.length - b.target.length).flatMap(({ args }) => args);
  };
}

const emptyFolder = (target: string): Step => ({ target, args: ['--tmpfs', target] });
const emptyFile = (target: string): Step => ({ target, args: ['--dev-bind', '/dev/null', target] });

function bind({ source, target, writable }: Mount, secret: string[]): Step[] {
  const real = realPathOf(source) ?? source;
  const inside = (path: string) => join(target, relative(real, path));
  const hidden = secret.filter((path) => path !== real && isWithin(path, real) && existsSync(path));
  const covers = hidden.map((path) => (statSync(path).isDirectory() ? emptyFolder : emptyFile)(inside(path)));
  // If a command renamed a folder above a cover, the next would find it uncovered. Mount points cannot be renamed.
  const anchors = [...new Set(writable ? hidden.flatMap((path) => foldersBetween(real, path)) : [])]
    .filter((folder) => !hidden.some((path) => isWithin(folder, path)))
    .map((folder) => ({ target: inside(folder), args: ['--bind', folder, inside(folder)] }));
  return [{ target, args: [writable ? '--bind' : '--ro-bind-try', source, target] }, ...anchors, ...covers];
}

const foldersBetween = (top: string, path: string): string[] =>
  dirname(path) === top ? [] : [dirname(path), ...foldersBetween(top, dirname(path))];

/**
 * Bubblewrap makes the way to a mount point, and would follow a symlink that a command had left on it.
 * Under /tmp, that way therefore starts with a mount of its own, which no command can replace.
 */
function pins(mounts: Mount[]): Step[] {
  const tops = mounts.flatMap(({ target }) => /^\/tmp\/[^/]+(?=\/)/.exec(target) ?? []);
  return [...new Set(tops)].filter((top) => !mounts.some(({ target }) => target === top)).map(emptyFolder);
}
