import { type SpawnOptionsWithoutStdio, spawn } from 'node:child_process';

/** Bubblewrap, killed while it sets up, leaves a child that waits for it for ever. So `stop` kills the whole group. */
export function spawnGroup([program = '', ...args]: string[], options: SpawnOptionsWithoutStdio) {
  const child = spawn(program, args, { ...options, detached: true });
  const stop = (): void => {
    // Until its leader is reaped, the group exists and its id is ours.
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
  };
  return { child, stop };
}
