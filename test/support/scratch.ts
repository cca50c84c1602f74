import { existsSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { until } from './wait.ts';

export const makeScratch = (name: string) => realpathSync(mkdtempSync(join(tmpdir(), `holdfast-${name}-`)));

/** The processes that work in `folder` or were given its path. Its name is random, so they can only be this test's. */
export function processesIn(folder: string): number[] {
  const pids = existsSync('/proc') ? readdirSync('/proc').map(Number).filter(Boolean) : [];
  return pids.filter((pid) => {
    try {
      const traces = [readFileSync(`/proc/${pid}/cmdline`, 'utf8'), readlinkSync(`/proc/${pid}/cwd`)];
      return pid !== process.pid && traces.some((trace) => trace.includes(folder));
    } catch {
      return false;
    }
  });
}

export const killProcessesIn = (folder: string) =>
  until(() => {
    const pids = processesIn(folder);
    for (const pid of pids) process.kill(pid, 'SIGKILL');
    return pids.length === 0;
  }, `the processes in ${folder} to end`);

/** Removes a folder from `makeScratch`, and ends what still runs in it: jobs are made to outlive their workers. */
export async function removeScratch(folder: string) {
  await killProcessesIn(folder);
  await rm(folder, { recursive: true, force: true, maxRetries: 5 });
}

/** This process's environment without the developer's own Holdfast, provider and server settings. */
export const cleanEnv = () =>
  Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(HOLDFAST_|OPENAI_|TEMPORAL_|DATABASE_URL|PG)/.test(name)),
  );
