// A stack that is killed may leave processes running on its data. Each is noted when it starts, so that the next
// stack can end it. Pids are reused, so a note also says when its process was born.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Undefined when no such process is alive. */
function birthOf(pid: number): string | undefined {
  if (process.platform !== 'linux') {
    return spawnSync('ps', ['-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim() || undefined;
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [state, ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    const [threads, startTicks] = [fields[16], fields[18]];
    // A zombie keeps its ports and files until its last thread has ended.
    return state === 'Z' && Number(threads) <= 1 ? undefined : `${boot}/${startTicks}`;
  } catch {
    return undefined;
  }
}

export function noteProcess(folder: string, name: string, pid: number): void {
  writeFileSync(join(folder, name), `${pid}\n${birthOf(pid) ?? ''}`);
}

async function endNoted(note: string): Promise<void> {
  const [pid, birth] = readFileSync(note, 'utf8').split('\n');
  while (birth && birthOf(Number(pid)) === birth) {
    try {
      process.kill(Number(pid), 'SIGKILL');
    } catch {
      break;
    }
    await sleep(10);
  }
  rmSync(note);
}

/** Only for the holder of the data folder's lock. Every process of the stack is built to survive SIGKILL. */
export async function endLeftovers(folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true });
  await Promise.all(readdirSync(folder).map((name) => endNoted(join(folder, name))));
}
