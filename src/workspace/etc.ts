// The sandbox's /etc. The real one also holds passwords and keys, which a service that runs as root could read.
// So the harmless entries are copied, once: one mount is also several milliseconds quicker than twenty.
import { copyFileSync, existsSync, lstatSync, mkdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { mkdir, mkdtemp, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { digest, removeTree } from './folders.ts';
import { namesIn } from './system.ts';

export const HOME = '/home/task';

const HARMLESS =
  /^(alternatives|ld\.so\.cache|localtime|timezone|os-release|debian_version|protocols|services|mime\.types|magic|fonts|crypto-policies|ca-certificates|java.*|R|php|python3.*|chromium\.d|ImageMagick.*)$/;
const HARMLESS_BELOW = [
  ...['ssl/certs', 'ssl/cert.pem', 'ssl/openssl.cnf', 'ssl/ca-bundle.pem'],
  ...['pki/tls/certs', 'pki/tls/cert.pem', 'pki/tls/openssl.cnf', 'pki/ca-trust', 'pki/java'],
  ...['maven/m2.conf', 'maven/logging'],
];

const OWN_FILES = {
  passwd: `task:x:1000:1000::${HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n`,
  group: 'task:x:1000:\nnogroup:x:65534:\n',
  hosts: '127.0.0.1 localhost sandbox\n::1 localhost\n',
  // Where slirp4netns passes questions on to the host's resolver.
  'resolv.conf': 'nameserver 10.0.2.3\n',
};

/** Synchronous, as that is five times quicker on the thousand links here. */
function copyPublic(from: string, to: string): void {
  const stats = lstatSync(from);
  if ((stats.mode & 0o004) === 0) return;
  if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
  else if (stats.isFile()) copyFileSync(from, to);
  else if (stats.isDirectory()) {
    mkdirSync(to);
    for (const name of namesIn(from)) copyPublic(join(from, name), join(to, name));
  }
}

/** Gives the folder to mount as /etc. */
export async function prepareEtc(dataDir: string): Promise<string> {
  const names = [...namesIn('/etc').filter((name) => HARMLESS.test(name)), ...HARMLESS_BELOW].filter((name) =>
    existsSync(join('/etc', name)),
  );
  const version = JSON.stringify([OWN_FILES, names.map((name) => [name, lstatSync(join('/etc', name)).mtimeMs])]);
  const folder = join(dataDir, 'etc', digest(version, 16));
  if (existsSync(folder)) return folder;

  await mkdir(join(dataDir, 'etc'), { recursive: true });
  const draft = await mkdtemp(`${folder}-`);
  try {
    for (const name of names) {
      mkdirSync(dirname(join(draft, name)), { recursive: true });
      copyPublic(join('/etc', name), join(draft, name));
    }
    for (const [name, content] of Object.entries(OWN_FILES)) await writeFile(join(draft, name), content);
    await rename(draft, folder);
  } catch (error) {
    await removeTree(draft);
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
