import { exitWithError } from './main.ts';

/** An orphan's servers have gone with its parent, and nobody is left to kill it if it waits for them. */
const ORPHAN_GRACE_MS = 3000;

/**
 * Runs `handler` once when the process is asked to stop, and then exits. The loss of the parent that supervises it
 * counts as being asked. Later signals change nothing, as a terminal and npm both pass on the same Ctrl-C.
 */
export function onShutdown(handler: () => Promise<unknown>): void {
  let stopping = false;
  const stop = (): void => {
    if (stopping) return;
    stopping = true;
    handler().then(() => process.exit(0), exitWithError);
  };
  const stopOrphan = (): void => {
    setTimeout(() => process.exit(1), ORPHAN_GRACE_MS);
    stop();
  };
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, stop);
  process.on('disconnect', stopOrphan);
  if (process.send && !process.connected) stopOrphan();
}
