import { open, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { MAX_LIVE_OUTPUT_CHARS } from '../domain/limits.ts';
import { readBytes } from './files.ts';
import type { Job } from './jobs.ts';
import { ifPresent } from './system.ts';

/** Up to `length` bytes from the part of the output that is kept from its start. */
export async function readHead(job: Job, position: number, length: number): Promise<Buffer> {
  const handle = await ifPresent(open(join(job.folder, 'head')));
  if (!handle) return Buffer.alloc(0);
  try {
    return await readBytes(handle, position, length);
  } finally {
    await handle.close();
  }
}

/** How much the job has written so far, and the last `length` bytes of it. */
export async function readTail(job: Job, length: number): Promise<{ total: number; tail: Buffer }> {
  const size = (await ifPresent(stat(join(job.folder, 'head'))))?.size ?? 0;
  const overflow = size > length ? await ifPresent(readFile(join(job.folder, 'tail'))) : undefined;
  if (overflow)
    return { total: Number.parseInt(overflow.toString('latin1', 0, 20), 10), tail: overflow.subarray(-length) };
  const kept = Math.min(size, length);
  return { total: size, tail: kept > 0 ? await readHead(job, size - kept, kept) : Buffer.alloc(0) };
}

/** Gives a function that passes on whatever output is new, in whole characters. */
export function followOutput(job: Job, emit: (text: string) => void): () => Promise<void> {
  const decoder = new TextDecoder();
  let position = 0;
  return async () => {
    const size = (await ifPresent(stat(join(job.folder, 'head'))))?.size ?? 0;
    const length = Math.min(size, MAX_LIVE_OUTPUT_CHARS) - position;
    if (length <= 0) return;
    const bytes = await readHead(job, position, length);
    position += bytes.length;
    const text = decoder.decode(bytes, { stream: true });
    if (text) emit(text);
  };
}
