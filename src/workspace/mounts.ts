// Builds bubblewrap's view of the file system.
import { existsSync, lstatSync, readlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isWithin } from './system.ts';
import { namesIn, privatePaths, realPathOf, SYSTEM_FOLDERS } from './toolchains.ts';

export interface Mount {
  source: string;
  target: string;
  writable?: boolean;
}

/** /etc also holds passwords and keys, which a service that runs as root could read. So only these are shown. */
const ETC_ENTRIES =
  /^(alternatives|ld\.so\.cache|localtime|os-release|protocols|services|mime\.types|fonts|crypto-policies|ca-certificates|java.*|maven|R|php|chromium\.d)$/;
const ETC_CERTIFICATES = [
  'ssl/certs',
  'ssl/cert.pem',
  'ssl/openssl.cnf',
  'pki/tls/certs',
  'pki/tls/cert.pem',
  'pki/ca-trust',
];

export const readOnly = (path: string): Mount => ({ source: path, target: path });

export const etcPaths = (): string[] =>
  [...namesIn('/etc').filter((name) => ETC_ENTRIES.test(name)), ...ETC_CERTIFICATES]
    .map((name) => join('/etc', name))
    .filter(existsSync);

interface Step {
  target: string;
  args: string[];
}

/** The system folders and `mounts`, with whatever is private inside any of them covered up. */
export function mountArguments(dataDir: string, mounts: Mount[]): string[] {
  const system = SYSTEM_FOLDERS.filter(existsSync);
  const links = system.filter((path) => lstatSync(path).isSymbolicLink());
  const binds = [...system.filter((path) => !links.includes(path)).map(readOnly), ...mounts];
  const steps: Step[] = [
    ...links.map((target) => ({ target, args: ['--symlink', readlinkSync(target), target] })),
    ...pins(binds),
    ...binds.map(({ source, target, writable }) => ({
      target,
      args: [writable ? '--bind' : '--ro-bind-try', source, target],
    })),
    ...covers(dataDir, binds),
  ];
  return steps.sort((a, b) => a.target.length - b.target.length).flatMap(({ args }) => args);
}

const emptyFolder = (target: string): Step => ({ target, args: ['--tmpfs', target] });

/**
 * Bubblewrap makes the way to a mount point, and would follow a symlink that a command had left on it.
 * Under /tmp, that way therefore starts with a mount of its own, which no command can replace.
 */
function pins(binds: Mount[]): Step[] {
  const tops = binds.flatMap(({ target }) => /^\/tmp\/[^/]+(?=\/)/.exec(target) ?? []);
  return [...new Set(tops)].filter((top) => !binds.some(({ target }) => target === top)).map(emptyFolder);
}

function covers(dataDir: string, binds: Mount[]): Step[] {
  const { data, folders, files } = privatePaths(dataDir);
  return binds.flatMap(({ source, target, writable }) => {
    const real = realPathOf(source) ?? source;
    const inside = (paths: string[]) =>
      paths
        .filter((path) => path !== real && isWithin(path, real) && existsSync(path))
        .map((path) => join(target, relative(real, path)));
    // A folder that the user chose to work on is shown as it is, but for the service's data.
    if (writable) return inside(data).map(emptyFolder);
    return [
      ...inside([...data, ...folders]).map(emptyFolder),
      ...inside(files).map((file) => ({ target: file, args: ['--ro-bind', '/dev/null', file] })),
    ];
  });
}
