import { z } from 'zod';
import { hasStarted, JOB_ID, type Job, jobNamed } from '../workspace/jobs.ts';
import { reportOnJob } from './job-report.ts';
import { Timeout } from './shell.ts';
import { defineTool, mistake } from './tool.ts';

const DEFAULT_WAIT_SECONDS = 600;

export function findJob(session: string, id: string): Job | undefined {
  const job = jobNamed(session, id);
  return JOB_ID.test(id) && hasStarted(job) ? job : undefined;
}

export const job = defineTool({
  name: 'job',
  description:
    'Looks after a job that shell started in this turn. "output" shows what it has written so far, "wait" waits for it to end, and "kill" ends it and all its processes.',
  recovery: 'repeatable',
  read_only: false,
  schema: z.strictObject({
    id: z.string(),
    action: z.enum(['output', 'wait', 'kill']),
    offset: z.number().min(0).optional().describe('Show the output from this byte on, instead of its start and end.'),
    timeout_s: Timeout.optional().describe(`How long to wait; the job goes on. Default ${DEFAULT_WAIT_SECONDS}.`),
  }),

  async run({ id, action, offset, timeout_s = DEFAULT_WAIT_SECONDS }, { session, jobs }, { signal }) {
    const found = findJob(session, id);
    if (!found) throw mistake(`There is no job "${id}" in this turn. Jobs end with the turn that started them.`);
    const deadline = Date.now() + (action === 'wait' ? timeout_s * 1000 : 0);
    if (action === 'kill') await jobs.stop(found);
    else await jobs.wait(found, { signal, until: () => Date.now() >= deadline });
    const { status, output, ending } = reportOnJob(found, offset && Math.floor(offset));
    return {
      status: action === 'kill' || status === 'cancelled' ? 'ok' : status,
      output,
      ...(ending && { job: { id, ended: true } }),
    };
  },
});
