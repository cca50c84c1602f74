import { pino } from 'pino';
import type { Logger } from '../domain/logger.ts';
import type { Settings } from './settings.ts';

/** Errors of HTTP and database clients carry their request, credentials included, so only the story is kept. */
function describeError(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  const { type, message, stack, code } = pino.stdSerializers.err(error);
  return { type, message, stack, code };
}

/** JSON lines on standard output, written at once so that a killed process has said all that it knew. */
export function createLogger(role: string, level: Settings['logLevel']): Logger {
  return pino(
    {
      level,
      base: { role, pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: describeError, error: describeError },
    },
    pino.destination({ sync: true }),
  );
}
