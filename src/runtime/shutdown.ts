import { exitWithError } from './main.ts';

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
  for (const event of ['SIGTERM', 'SIGINT', 'SIGHUP', 'disconnect']) process.on(event, stop);
  if (process.send && !process.connected) stop();
}
