import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { assets } from '../../src/runtime/assets.ts';
import { reservePort } from '../../src/stack/ports.ts';
import { cleanEnv, makeScratch, removeScratch } from '../../test/support/scratch.ts';
import { prepareMachine } from '../../test/support/servers.ts';
import { cpuOver, median, memoryMb, processTree, type Suite, samples } from '../measure.ts';

export const start: Suite = async (report) => {
  await prepareMachine();
  const cwd = makeScratch('bench');
  const { port, release } = await reservePort();

  async function up(whileReady?: (pid: number) => Promise<void>): Promise<number> {
    const began = performance.now();
    const env = { ...cleanEnv(), HOLDFAST_PORT: String(port), XDG_STATE_HOME: join(cwd, 'state') };
    const child = spawn(process.execPath, [assets.cli, 'up'], { cwd, env, stdio: ['ignore', 'pipe', 'ignore'] });
    const exited = once(child, 'exit');
    for await (const line of createInterface(child.stdout)) if (line.includes('#key=')) break;
    const readyMs = performance.now() - began;
    if (child.exitCode !== null) throw new Error('holdfast up did not start');
    await whileReady?.(child.pid);
    child.kill('SIGTERM');
    await exited;
    return readyMs;
  }

  try {
    report('holdfast up, first start', (await up()) / 1000, 's');
    report('holdfast up, later starts, median of 5', median(await samples(5, up)) / 1000, 's', 4);
    await up(async (pid) => {
      // Node tidies its heap for a while after a start, and Temporal's long polls are renewed once a minute.
      await sleep(45_000);
      report('idle stack, CPU over 60 s', await cpuOver(60, processTree(pid)), '% of a core', 2);
      report('idle stack, memory', memoryMb(processTree(pid)), 'MB', 1000);
    });
  } finally {
    await removeScratch(cwd);
    release();
  }
};
