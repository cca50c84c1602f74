import { spawnSync } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, HoldfastError } from '../domain/errors.ts';

const { O_CREAT, O_RDWR, O_NONBLOCK } = constants;
const DARWIN_O_EXLOCK = 0x20;

type Unlock = () => void;

function openLockedOnDarwin(path: string): number | undefined {
  try {
    return openSync(path, O_CREAT | O_RDWR | O_NONBLOCK | DARWIN_O_EXLOCK, 0o600);
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return undefined;
    throw error;
  }
}

/** The lock belongs to the open file, so it stays ours after the `flock` command that took it has gone. */
function openLockedOnLinux(path: string): number | undefined {
  const file = openSync(path, O_CREAT | O_RDWR, 0o600);
  const { status, error } = spawnSync('flock', ['-n', '3'], { stdio: ['ignore', 'ignore', 'ignore', file] });
  if (status === 0) return file;
  closeSync(file);
  if (!error) return undefined;
  throw new HoldfastError('missing_program', 'flock was not found. Install it with: sudo apt install util-linux');
}

/** A kernel lock, which falls free however its holder ends. Undefined when someone else has it. */
export function tryLock(path: string): Unlock | undefined {
  const file = process.platform === 'darwin' ? openLockedOnDarwin(path) : openLockedOnLinux(path);
  return file === undefined ? undefined : () => closeSync(file);
}

export async function waitForLock(path: string): Promise<Unlock> {
  for (;;) {
    const unlock = tryLock(path);
    if (unlock) return unlock;
    await sleep(250);
  }
}
