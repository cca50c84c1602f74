import { closeSync, existsSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MAX_LIVE_OUTPUT_CHARS } from '../domain/limits.ts';
import type { Job } from './jobs.ts';

const headSize = (job: Job): number => statSync(join(job.folder, 'head'), { throwIfNoEntry: false })?.size ?? 0;

/** Up to `length` bytes from the part of the output that is kept from its start. */
export function readHead(job: Job, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(Math.max(Math.min(length, headSize(job) - position), 0));
  if (bytes.length === 0) return bytes;
  const file = openSync(join(job.folder, 'head'), 'r');
  try {
    return bytes.subarray(0, readSync(file, bytes, { position }));
  } finally {
    closeSync(file);
  }
}

/** How much the job has written so far, and the last `length` bytes of it. */
export function readTail(job: Job, length: number): { total: number; tail: Buffer } {
  if (existsSync(join(job.folder, 'tail'))) {
    const overflow = readFileSync(join(job.folder, 'tail'));
    return { total: Number.parseInt(overflow.toString('latin1', 0, 20), 10), tail: overflow.subarray(-length) };
  }
  const total = headSize(job);
  const kept = Math.min(total, length);
  return { total, tail: readHead(job, total - kept, kept) };
}

/** Gives a function that passes on whatever output is new, in whole characters. */
export function followOutput(job: Job, emit: (text: string) => void): () => void {
  const decoder = new TextDecoder();
  let position = 0;
  return () => {
    const bytes = readHead(job, position, MAX_LIVE_OUTPUT_CHARS - position);
    position += bytes.length;
    const text = decoder.decode(bytes, { stream: true });
    if (text) emit(text);
  };
}
