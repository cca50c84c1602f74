// Finds the programs that the stack runs, and installs those that the machine lacks into the user's cache.
import { execFile } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { HoldfastError, messageOf } from '../domain/errors.ts';
import { addToPath, programCache, sandboxProgramLinks } from '../runtime/program-cache.ts';
import { waitForLock } from './lock.ts';

export const run = promisify(execFile);

/** Takes a line of progress for the user. */
export type Report = (line: string) => void;

const OLDEST_POSTGRES = 14;
const POSTGRES_TO_INSTALL = 17;
const SANDBOX_PACKAGES = { bwrap: 'bubblewrap', slirp4netns: 'slirp4netns' };
const INSTALL_TIMEOUT_MS = 15 * 60_000;
const DAY_MS = 24 * 3600_000;
const onMac = process.platform === 'darwin';

const pathFolders = (): string[] => process.env.PATH?.split(delimiter).filter(Boolean) ?? [];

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

const installedMark = (prefix: string): string => join(prefix, '.installed');

const cachedFolders = (): string[] =>
  versionedFolders(programCache(), /./).filter((bin) => existsSync(installedMark(dirname(bin))));

const filesNamed = (name: string, folders: string[]): string[] =>
  folders.map((folder) => join(folder, name)).filter((path) => existsSync(path) && statSync(path).isFile());

const everywhere = (name: string): string[] =>
  filesNamed(name, [...pathFolders(), ...packageFolders(), ...cachedFolders()]);

/** Fills a folder of the cache once, however many stacks start together, and returns its `bin`. */
async function installInto(name: string, fill: (prefix: string) => Promise<unknown>): Promise<string> {
  const prefix = join(programCache(), name);
  mkdirSync(programCache(), { recursive: true });
  const unlock = await waitForLock(join(programCache(), 'install.lock'));
  try {
    if (!existsSync(installedMark(prefix))) {
      rmSync(prefix, { recursive: true, force: true });
      await fill(prefix);
      writeFileSync(installedMark(prefix), '');
    }
    return join(prefix, 'bin');
  } finally {
    unlock();
  }
}

/** Waits for an installation; one that fails is reported and leaves the program missing. */
async function attempt(what: string, report: Report, install: () => Promise<string>): Promise<string | undefined> {
  report(`Installing ${what} into ${programCache()}, which is needed only once`);
  try {
    return await install();
  } catch (error) {
    report(`Could not install ${what}: ${messageOf(error).trim().split('\n').at(-1)}`);
    return undefined;
  }
}

async function installFromConda(spec: string, report: Report): Promise<string | undefined> {
  // A shell that has conda as a function names the program in these variables.
  const named = [process.env.MAMBA_EXE, process.env.CONDA_EXE].filter(Boolean);
  const [conda] = [...['micromamba', 'mamba', 'conda'].flatMap((name) => filesNamed(name, pathFolders())), ...named];
  if (!conda) return undefined;
  const create = (prefix: string) =>
    run(conda, ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', spec], {
      timeout: INSTALL_TIMEOUT_MS,
    });
  return attempt(spec, report, () => installInto(spec.replace('=', '-'), create));
}

/** The SDK downloads the program only on the way to starting a server. */
async function downloadTemporal(prefix: string): Promise<void> {
  const downloadDir = join(prefix, 'bin');
  mkdirSync(downloadDir, { recursive: true });
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const server = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'cached-download', downloadDir } },
  });
  await server.teardown();
  for (const name of readdirSync(downloadDir)) renameSync(join(downloadDir, name), join(downloadDir, 'temporal'));
}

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
  const bin =
    (await installFromConda('temporalio-cli', report)) ??
    (await attempt('Temporal', report, () => installInto('temporal-download', downloadTemporal)));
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

/** The stack runs without these, so a machine that cannot get them is not held up by another try at every start. */
async function installOptional(spec: string, report: Report): Promise<string | undefined> {
  const lastTry = join(programCache(), `${spec}.tried`);
  if (Date.now() - (statSync(lastTry, { throwIfNoEntry: false })?.mtimeMs ?? 0) < DAY_MS) return undefined;
  const bin = await installFromConda(spec, report);
  if (!bin && existsSync(programCache())) writeFileSync(lastTry, '');
  return bin;
}

/** Puts the sandbox's programs on this process's PATH, for the workers to inherit. */
export async function provideSandboxPrograms(report: Report): Promise<void> {
  if (process.platform !== 'linux') return;
  addToPath(sandboxProgramLinks());
  for (const [program, spec] of Object.entries(SANDBOX_PACKAGES)) {
    if (filesNamed(program, pathFolders()).length > 0) continue;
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
