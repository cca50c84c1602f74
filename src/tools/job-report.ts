// How a job's output and ending are put to the model.
import { constants } from 'node:os';
import type { ToolResult, ToolStatus } from '../domain/tools.ts';
import { readHead, readTail } from '../workspace/job-output.ts';
import { type Ending, endingOf, type Job } from '../workspace/jobs.ts';
import { HEAD_BYTES } from '../workspace/supervisor.ts';
import { endOf, HALF_ROOM, ROOM, startOf, withGap } from './truncate.ts';

export interface Report extends ToolResult {
  ending?: Ending;
}

/** The output, and a last line on how the job ended unless that was plain success. */
export function reportOnCommand(job: Job): Report {
  const ending = endingOf(job);
  const output = outputOf(job);
  const [status, verdict] = judge(ending);
  if (status === 'ok') return { status, ending, output: output || '[No output.]' };
  return { status, ending, output: `${output.replace(/[^\n]$/, '$&\n')}[${verdict}]` };
}

/** How the job stands, and then its output. */
export function reportOnJob(job: Job, offset?: number): Report {
  const ending = endingOf(job);
  const output = offset === undefined ? outputOf(job) : outputFrom(job, offset);
  const [status, verdict] = judge(ending);
  return { status, ending, output: `[${job.id}: ${verdict}]\n${output || '[No output.]'}` };
}

function judge(ending?: Ending): [ToolStatus, string] {
  switch (ending?.kind) {
    case undefined:
      return ['ok', 'Still running.'];
    case 'code':
      return [ending.detail === '0' ? 'ok' : 'error', `Exit code ${ending.detail}${signalIn(Number(ending.detail))}.`];
    case 'timeout':
      return ['error', `Timed out after ${ending.detail} s and was killed. Raise timeout_s, or use background: true.`];
    case 'stopped':
      return ['cancelled', 'Stopped before it finished.'];
    case 'unstarted':
      return ['cancelled', 'Cancelled before it started.'];
    case 'crowded':
      return ['error', 'Not started: too many background jobs are running. Kill one, or run this in the foreground.'];
    case 'failed':
      return ['error', `Not started: ${ending.detail}.`];
    case 'lost':
      return [
        'unknown',
        'The outcome is unknown: the command was cut off, as by a restart of its machine. Check what it did before you run it again.',
      ];
  }
}

/** Shells report death by a signal as 128 plus its number. */
function signalIn(code: number): string {
  const signal = Object.entries(constants.signals).find(([, number]) => number === code - 128);
  return signal ? `: killed by ${signal[0]}` : '';
}

function outputOf(job: Job): string {
  const { total, tail } = readTail(job, ROOM.bytes);
  if (startOf(tail, ROOM).length === total) return tail.toString();
  const start = startOf(readHead(job, 0, ROOM.bytes), HALF_ROOM);
  const end = endOf(tail.subarray(-(total - start.length)), HALF_ROOM);
  const remedy = `For more, call job with id "${job.id}", action "output" and offset ${start.length}.`;
  return withGap(start, total - start.length - end.length, remedy, end);
}

function outputFrom(job: Job, offset: number): string {
  if (offset >= HEAD_BYTES) return `[Only the first ${HEAD_BYTES} bytes are kept. Send longer output to a file.]`;
  const bytes = readHead(job, offset, 2 * ROOM.bytes);
  const page = startOf(bytes, ROOM);
  const next = offset + page.length;
  return page.length < bytes.length || next === HEAD_BYTES ? `${page}\n[Go on with offset ${next}.]` : page.toString();
}
