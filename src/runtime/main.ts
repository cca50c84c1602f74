import { HoldfastError } from '../domain/errors.ts';

export const portTaken = (port: unknown): HoldfastError =>
  new HoldfastError('port_taken', `Port ${port} is taken. Stop what listens there, or set HOLDFAST_PORT to another.`);

/** One line for what the user can fix, and the whole stack trace for a bug. */
function explain(error: unknown): unknown {
  if (error instanceof HoldfastError) return error.message;
  if (!(error instanceof Error && 'syscall' in error && 'code' in error)) return error;
  return error.code === 'EADDRINUSE' && 'port' in error ? portTaken(error.port).message : error.message;
}

export function exitWithError(error: unknown): never {
  console.error('holdfast:', explain(error));
  process.exit(1);
}

/** Runs an entry point. */
export function runMain(main: () => Promise<unknown>): void {
  main().catch(exitWithError);
}
