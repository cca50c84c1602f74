// Finds the programs that the stack runs, and has those that the machine lacks installed.
import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { HoldfastError } from '../domain/errors.ts';
import { addToPath, programCache, sandboxProgramLinks } from '../runtime/program-cache.ts';
import type { Report } from './child.ts';
import { filesNamed, onPath, run } from './executables.ts';
import { installFromConda, installOptional, installTemporalDownload, isInstalled } from './install.ts';

const OLDEST_POSTGRES = 14;
const POSTGRES_TO_INSTALL = 17;
const SANDBOX_PACKAGES = { bwrap: 'bubblewrap', slirp4netns: 'slirp4netns' };
const onMac = process.platform === 'darwin';

/** The `bin` of each matching folder in `parent`, the highest version first. */
function versionedFolders(parent: string, pattern: RegExp): string[] {
  const names = existsSync(parent) ? readdirSync(parent).filter((name) => pattern.test(name)) : [];
  return names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })).map((name) => join(parent, name, 'bin'));
}

const packageFolders = (): string[] => [
  join(homedir(), '.temporalio/bin'),
  ...versionedFolders('/usr/lib/postgresql', /^\d/),
  ...versionedFolders('/usr', /^pgsql-/),
  ...versionedFolders('/opt/homebrew/opt', /^(postgresql|temporal)/),
  ...versionedFolders('/usr/local/opt', /^(postgresql|temporal)/),
  ...versionedFolders('/Applications/Postgres.app/Contents/Versions', /^\d/),
];

const cachedFolders = (): string[] => versionedFolders(programCache(), /./).filter((bin) => isInstalled(dirname(bin)));

const everywhere = (name: string): string[] => [
  ...onPath(name),
  ...filesNamed(name, [...packageFolders(), ...cachedFolders()]),
];

function missing(program: string, command: string, variable: string): HoldfastError {
  return new HoldfastError(
    'missing_program',
    `${program} was not found. Set ${variable}, or install it with: ${command}`,
  );
}

/** The path of Temporal's command line, which holds the dev server. */
export async function findTemporal(report: Report): Promise<string> {
  const [found] = everywhere('temporal');
  if (found) return found;
  const bin = (await installFromConda('temporalio-cli', report)) ?? (await installTemporalDownload(report));
  if (bin) return join(bin, 'temporal');
  const command = onMac ? 'brew install temporal' : 'curl -sSf https://temporal.download/cli.sh | sh';
  throw missing('The Temporal CLI', command, 'TEMPORAL_ADDRESS');
}

/** The folder of Postgres's programs. Existing data can only be opened by the `major` version that wrote it. */
export async function findPostgres(major: number | undefined, report: Report): Promise<string> {
  for (const path of everywhere('postgres')) {
    const { stdout } = await run(path, ['--version']).catch(() => ({ stdout: '' }));
    const version = Number(/\d+/.exec(stdout)?.[0]);
    if (major ? version === major : version >= OLDEST_POSTGRES) return dirname(realpathSync(path));
  }
  const version = major ?? POSTGRES_TO_INSTALL;
  const bin = await installFromConda(`postgresql=${version}`, report);
  if (bin) return bin;
  const command = onMac
    ? `brew install postgresql@${version}`
    : `sudo apt install postgresql${major ? `-${major}` : ''}`;
  const program = major
    ? `PostgreSQL ${major}, which wrote this data folder,`
    : `PostgreSQL ${OLDEST_POSTGRES} or later`;
  throw missing(program, command, 'DATABASE_URL');
}

/** Puts the sandbox's programs on this process's PATH, for the workers to inherit. */
export async function provideSandboxPrograms(report: Report): Promise<void> {
  if (process.platform !== 'linux') return;
  addToPath(sandboxProgramLinks());
  for (const [program, spec] of Object.entries(SANDBOX_PACKAGES)) {
    if (onPath(program).length > 0) continue;
    const bin = await installOptional(spec, report);
    if (bin) link(join(bin, program), join(sandboxProgramLinks(), program));
    else report(`${program} was not found, so commands that need it will ask first. To fix: sudo apt install ${spec}`);
  }
}

function link(target: string, path: string): void {
  const draft = `${path}.${process.pid}`;
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, draft);
  renameSync(draft, path);
}
