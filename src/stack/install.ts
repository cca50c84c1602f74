// Installs a program into the user's cache, once for all of their stacks.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../domain/errors.ts';
import { programCache } from '../runtime/program-cache.ts';
import type { Report } from './child.ts';
import { onPath, run } from './executables.ts';
import { waitForLock } from './lock.ts';

const INSTALL_TIMEOUT_MS = 15 * 60_000;
const DAY_MS = 24 * 3600_000;

const installedMark = (prefix: string): string => join(prefix, '.installed');

export const isInstalled = (prefix: string): boolean => existsSync(installedMark(prefix));

/** Fills a folder of the cache once, however many stacks start together, and returns its `bin`. */
async function installInto(name: string, fill: (prefix: string) => Promise<unknown>): Promise<string> {
  const prefix = join(programCache(), name);
  mkdirSync(programCache(), { recursive: true });
  const unlock = await waitForLock(join(programCache(), 'install.lock'));
  try {
    if (!isInstalled(prefix)) {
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

export async function installFromConda(spec: string, report: Report): Promise<string | undefined> {
  // A shell that has conda as a function names the program in these variables.
  const named = [process.env.MAMBA_EXE, process.env.CONDA_EXE].filter(Boolean);
  const [conda] = [...['micromamba', 'mamba', 'conda'].flatMap(onPath), ...named];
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

export const installTemporalDownload = (report: Report): Promise<string | undefined> =>
  attempt('Temporal', report, () => installInto('temporal-download', downloadTemporal));

/** The stack runs without these, so a machine that cannot get them is not held up by another try at every start. */
export async function installOptional(spec: string, report: Report): Promise<string | undefined> {
  const lastTry = join(programCache(), `${spec}.tried`);
  if (Date.now() - (statSync(lastTry, { throwIfNoEntry: false })?.mtimeMs ?? 0) < DAY_MS) return undefined;
  const bin = await installFromConda(spec, report);
  if (!bin && existsSync(programCache())) writeFileSync(lastTry, '');
  return bin;
}
