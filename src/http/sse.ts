import { once } from 'node:events';
import { Refusal } from '../domain/errors.ts';
import { MAX_OPEN_STREAMS } from '../domain/limits.ts';
import type { Call } from './route.ts';

const KEEP_ALIVE_MS = 15_000;

let openStreams = 0;

/** Sends frames as fast as the client reads them, so that a stalled one costs a single batch of memory. */
export async function sendEventStream(
  { response, signal }: Call,
  frames: AsyncIterable<string>,
  headers: Record<string, string> = {},
): Promise<void> {
  if (openStreams >= MAX_OPEN_STREAMS) {
    throw new Refusal(
      429,
      'too_many_streams',
      `This API process has ${MAX_OPEN_STREAMS} streams open. Close some, or run another.`,
    );
  }
  openStreams++;
  response.writeHead(200, {
    'Content-Type': 'text/event-stream',
    'Cache-Control': 'no-cache, no-transform',
    'X-Accel-Buffering': 'no',
    ...headers,
  });
  response.flushHeaders();
  const keepAlive = setInterval(() => response.writableNeedDrain || response.write(':\n\n'), KEEP_ALIVE_MS);
  try {
    for await (const frame of frames) if (!response.write(frame)) await once(response, 'drain', { signal });
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    openStreams--;
    clearInterval(keepAlive);
  }
  response.end();
}
