import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Refusal } from '../domain/errors.ts';
import type { JobReport, Session, ToolHooks, ToolRequest, ToolResult, WorkspaceHost } from '../domain/tools.ts';
import { requireBaseline } from '../workspace/baseline.ts';
import {
  answerableTasks,
  makeWorkspace,
  requireWorkspace,
  sessionFolder,
  taskFolder,
  workspaceFolder,
} from '../workspace/folders.ts';
import { readGuidance } from '../workspace/guidance.ts';
import { JOB_LIMITS, type JobLimits, Jobs } from '../workspace/jobs.ts';
import { type Root, WORKSPACE_MOUNT } from '../workspace/paths.ts';
import { privatePaths } from '../workspace/private-paths.ts';
import { findSandbox } from '../workspace/sandbox.ts';
import { type Mask, maskFor } from '../workspace/secrets.ts';
import { closeSession, openSession, promiseSandboxing, requireOpen } from '../workspace/sessions.ts';
import { noSuchTool, toolNamed } from './catalog.ts';
import { findJob } from './job.ts';
import { reportOnJob } from './job-report.ts';
import { type Call, mistake } from './tool.ts';
import { truncateResult } from './truncate.ts';

export interface HostOptions {
  dataDir: string;
  sandbox: 'auto' | 'external';
  /** A user's own folder to work in, which is never made or removed. */
  folder?: string;
  jobLimits?: Partial<JobLimits>;
}

export interface DrainableHost extends WorkspaceHost {
  /** Tries out the sandbox, which the first run would otherwise wait for. */
  warmUp(): Promise<void>;
  /** Waits for the jobs that this process started. False if some still run after that long. */
  waitForJobs(timeoutMs: number): Promise<boolean>;
}

/** An aborted signal makes a command's caller let go as soon as the job is on its way. */
const UNATTENDED: ToolHooks = { signal: AbortSignal.abort(), output() {}, async recordIntent() {} };

export function createWorkspaceHost(options: HostOptions): DrainableHost {
  const dataDir = resolve(options.dataDir);
  const folder = options.folder && resolve(options.folder);
  const jobs = new Jobs(dataDir, { ...JOB_LIMITS, ...options.jobLimits });
  let draining = false;
  const getSandbox = () => findSandbox(dataDir, options.sandbox);

  const rootOf = (session: Session): Root =>
    folder
      ? { path: folder, hidden: privatePaths(dataDir).data }
      : { path: workspaceFolder(dataDir, session.workspace) };

  async function callFor(request: ToolRequest): Promise<Call> {
    const root = rootOf(request.session);
    return {
      request,
      root,
      // A user's folder keeps its path, which their virtual environments and build caches have recorded.
      workspace: { source: root.path, target: folder ?? WORKSPACE_MOUNT, writable: true },
      task: taskFolder(dataDir, request.session.task_uid),
      session: sessionFolder(dataDir, request.session),
      sandbox: await getSandbox(),
      jobs,
      mask: maskFor(request.secrets),
    };
  }

  async function beforeChange({ request, root, session }: Call, signal: AbortSignal): Promise<void> {
    for (const task of answerableTasks(dataDir, request.session))
      await requireBaseline(dataDir, root.path, task, signal);
    requireOpen(session);
  }

  async function run(request: ToolRequest, hooks: ToolHooks): Promise<ToolResult> {
    const call = await callFor(request);
    await requireWorkspace(call.root.path);
    requireOpen(call.session);
    try {
      const tool = toolNamed(request.name);
      if (!tool) throw mistake(noSuchTool(request.name));
      if (!tool.spec.read_only) await beforeChange(call, hooks.signal);
      return presentable(await tool.run(call, hooks), call.mask);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return presentable({ status: 'error', output: error.message }, call.mask);
    }
  }

  return {
    async open(session, create) {
      if (create && !folder) await makeWorkspace(dataDir, session.workspace);
      await requireWorkspace(rootOf(session).path);
      await openSession(dataDir, session);
    },

    async describe(session) {
      const [guidance, { sandboxing }] = await Promise.all([readGuidance(rootOf(session)), getSandbox()]);
      await promiseSandboxing(sessionFolder(dataDir, session), sandboxing);
      return { guidance, sandbox: sandboxing };
    },

    run,

    start(request) {
      // Whatever goes wrong here is met again, and reported, by the attempt that waits.
      if (!draining) run(request, UNATTENDED).catch(() => {});
    },

    async abandon(request) {
      const call = await callFor(request);
      const result = await toolNamed(request.name)?.abandon?.(call);
      return presentable(result ?? { status: 'cancelled', output: '[Cancelled. Nothing was changed.]' }, call.mask);
    },

    async endedJobs(session, ids, { stop, secrets }) {
      const report = async (id: string): Promise<JobReport[]> => {
        const job = findJob(sessionFolder(dataDir, session), id);
        if (!job) return [{ id, text: `[${id}: Ended. Its output is no longer kept.]` }];
        // Attaching is what notices a job whose supervisor has died.
        await (stop ? jobs.stop(job) : jobs.wait(job, { until: () => true }));
        const { ending, output } = reportOnJob(job);
        return ending ? [{ id, text: maskFor(secrets)(output) }] : [];
      };
      return (await Promise.all(ids.map(report))).flat();
    },

    close: (session) => closeSession(dataDir, session),

    async warmUp() {
      // The sandbox hides the data folder by its real path, which is not known until the folder is there.
      if (existsSync(dataDir)) await getSandbox();
    },

    waitForJobs(timeoutMs) {
      draining = true;
      return jobs.drain(timeoutMs);
    },
  };
}

function presentable({ status, output, images, job }: ToolResult, mask: Mask): ToolResult {
  return { status, output: truncateResult(mask(output)), ...(images && { images }), ...(job && { job }) };
}
