import { join } from 'node:path';
import { z } from 'zod';
import { followOutput } from '../workspace/job-output.ts';
import { hasStarted, jobOfStep } from '../workspace/jobs.ts';
import { isOpen, keepsPromise } from '../workspace/sessions.ts';
import { reportOnCommand } from './job-report.ts';
import { Argument, defineTool, mistake } from './tool.ts';

const DEFAULT_TIMEOUT_SECONDS = 600;
export const Timeout = z
  .number()
  .positive()
  .max(7 * 24 * 3600);

export const shell = defineTool({
  name: 'shell',
  description: [
    'Runs a bash command and gives its output (stdout and stderr together) and exit code.',
    'It starts in the workspace; the working directory and exported variables carry over to later commands.',
    'There is no terminal and no input, so use flags that avoid prompts.',
    'Every process that a command starts ends with it, also after "&" or nohup: for a server or long work, set background.',
    'Prefer read, write, edit, list and search for files.',
  ].join(' '),
  recovery: 'attachable',
  read_only: false,
  schema: z.strictObject({
    command: Argument.min(1),
    timeout_s: Timeout.optional().describe(
      `Kill it after this many seconds. Default ${DEFAULT_TIMEOUT_SECONDS}, and none in the background.`,
    ),
    background: z
      .boolean()
      .optional()
      .describe(
        'Give a job id at once and keep running. You are told when the job ends. Jobs are killed when your turn ends, so wait for those that matter before you answer.',
      ),
    network: z
      .boolean()
      .optional()
      .describe(
        'Set this to reach anything beyond localhost, as to install packages, clone or push. It may need approval. Commands with and without it each have their own localhost.',
      ),
  }),

  async run({ command: text, timeout_s, background = false, network = false }, call, { signal, output }) {
    const { request, workspace, task } = call;
    const job = jobOfStep(call.session, request.step);
    if (!hasStarted(job) && !keepsPromise(call.session, call.sandbox.sandboxing, network)) {
      throw mistake('Not started: this machine lacks the sandbox that the command was permitted with. Try again.');
    }
    const command = {
      text,
      background,
      launch: await call.sandbox.shell({ workspace, task, network }),
      folder: workspace.source,
      variables: join(task, 'variables'),
      env: request.env,
      secrets: request.secrets,
      timeoutSeconds: timeout_s ?? (background ? undefined : DEFAULT_TIMEOUT_SECONDS),
    };
    const passOnOutput = followOutput(job, output);
    const until = () => {
      if (!background) passOnOutput();
      return background && hasStarted(job);
    };
    await call.jobs.run(job, command, { signal, until });
    if (!background || !hasStarted(job)) return reportOnCommand(job);
    return { status: 'ok', output: `Started ${job.id} in the background.`, job: { id: job.id, ended: false } };
  },

  async abandon({ session, request, jobs }) {
    if (!isOpen(session)) return { status: 'cancelled', output: '[Stopped. Its output is no longer kept.]' };
    const job = jobOfStep(session, request.step);
    await jobs.stop(job);
    return reportOnCommand(job);
  },
});
