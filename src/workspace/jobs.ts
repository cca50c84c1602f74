// Starting a job and attaching to it are the same act: spawn a supervisor, which waits for its turn at the lock.
// A job's files are small, and are handled synchronously: each trip to the thread pool would cost more than the call.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, Refusal } from '../domain/errors.ts';
import { FolderWatch } from './folder-watch.ts';
import { digest } from './folders.ts';
import type { Launch } from './sandbox.ts';
import { markOf, requireOpen } from './sessions.ts';
import { shellEnvironment } from './shell.ts';
import { SUPERVISOR } from './supervisor.ts';
import { findProgram, MACHINE } from './system.ts';

export interface Job {
  id: string;
  session: string;
  folder: string;
}

export interface Ending {
  kind: 'code' | 'timeout' | 'stopped' | 'unstarted' | 'lost' | 'crowded' | 'failed';
  detail: string;
}

export interface Command {
  text: string;
  launch: Launch;
  /** Where it runs, and the file of the task's saved variables. */
  folder: string;
  variables: string;
  env: Record<string, string>;
  secrets: Record<string, string>;
  background: boolean;
  timeoutSeconds?: number;
}

/** Commands wait for a place; background jobs, which may never end, have places of their own and are refused. */
export const JOB_LIMITS = { commands: 128, background: 256, backgroundPerSession: 16 };
export type JobLimits = typeof JOB_LIMITS;

const MAX_SUPERVISOR_FAILURES = 5;

export const JOB_ID = /^job_[0-9a-f]{12}$/;

export const jobNamed = (session: string, id: string): Job => ({ id, session, folder: join(session, 'jobs', id) });
export const jobOfStep = (session: string, step: string): Job => jobNamed(session, `job_${digest(step, 12)}`);

export const hasStarted = (job: Job): boolean => existsSync(join(job.folder, 'started'));
const hasEnded = (job: Job): boolean => existsSync(join(job.folder, 'exit'));

export function endingOf(job: Job): Ending | undefined {
  if (!hasEnded(job)) return undefined;
  const text = readFileSync(join(job.folder, 'exit'), 'utf8');
  const [kind, ...detail] = text.trim().split(' ');
  // An empty file is what a power cut leaves.
  return { kind: (kind || 'lost') as Ending['kind'], detail: detail.join(' ') };
}

export interface Wait {
  signal?: AbortSignal;
  /** Called whenever the job's folder has changed. True ends the wait before the job does. */
  until?(): boolean;
}

/** This process's supervisors: at most one for each job. */
export class Jobs {
  readonly #slots: string;
  readonly #limits: JobLimits;
  readonly #supervisors = new Map<string, { gone: Promise<unknown>; mayStart: boolean }>();

  constructor(dataDir: string, limits: JobLimits) {
    this.#slots = resolve(dataDir, 'slots', MACHINE);
    this.#limits = limits;
  }

  /** Starts the command unless that was done before, and waits. */
  async run(job: Job, command: Command, wait: Wait): Promise<void> {
    if (!hasStarted(job)) {
      mkdirSync(this.#slots, { recursive: true });
      makeFolder(job);
      const draft = join(job.folder, `command.${randomUUID()}`);
      writeFileSync(draft, command.text);
      renameSync(draft, join(job.folder, 'command'));
    }
    await this.#wait(job, wait, command);
  }

  wait(job: Job, wait: Wait): Promise<void> {
    return this.#wait(job, wait);
  }

  /** Ends the job. One that has not started never will. */
  async stop(job: Job): Promise<void> {
    if (hasEnded(job)) return;
    makeFolder(job);
    writeFileSync(join(job.folder, 'stop'), '');
    await this.#wait(job, {});
  }

  /** Whether the jobs that this process started all ended in time. */
  async drain(timeoutMs: number): Promise<boolean> {
    const timer = new AbortController();
    const own = [...this.#supervisors.values()].filter(({ mayStart }) => mayStart);
    const drained = Promise.allSettled(own.map(({ gone }) => gone)).then(() => true);
    return Promise.race([drained, sleep(timeoutMs, false, timer)]).finally(() => timer.abort());
  }

  async #wait(job: Job, { signal, until }: Wait, command?: Command): Promise<void> {
    const changes = new FolderWatch(job.folder, signal);
    try {
      let supervisor: Promise<unknown> | undefined;
      for (let spawned = 0; ; await changes.next()) {
        const ended = hasEnded(job);
        if (!ended && !supervisor) {
          if (spawned++ === MAX_SUPERVISOR_FAILURES) throw new Error(`The supervisor of ${job.folder} keeps dying.`);
          supervisor = this.#supervise(job, command)
            .catch(changes.fail)
            .finally(() => {
              supervisor = undefined;
              changes.notice();
            });
        }
        if (until?.() || ended) return;
        signal?.throwIfAborted();
        if (!existsSync(job.folder)) requireOpen(job.session);
      }
    } finally {
      changes.close();
    }
  }

  #supervise(job: Job, command?: Command): Promise<unknown> {
    const known = this.#supervisors.get(job.folder);
    if (known) return known.gone;
    const perl = findProgram('perl');
    if (!perl) throw new Refusal(500, 'missing_program', 'Commands cannot run: perl is not installed on the worker.');
    const start = hasStarted(job) ? undefined : command;
    const args = [job.session, job.id, `${markOf(job.session)}/${job.id}`, ...(start ? this.#order(start) : ['--'])];
    const env = start ? shellEnvironment({ ...start.launch.env, ...start.env }, start.secrets) : {};
    const child = spawn(perl, ['-e', SUPERVISOR, ...args], { cwd: '/', env, detached: true, stdio: 'ignore' });
    child.unref();
    const gone = once(child, 'exit').finally(() => this.#supervisors.delete(job.folder));
    this.#supervisors.set(job.folder, { gone, mayStart: start !== undefined });
    return gone;
  }

  #order({ launch, folder, variables, background, timeoutSeconds = 0 }: Command): string[] {
    const settings = {
      ...launch.settings,
      folder,
      variables,
      background: Number(background),
      timeout: Math.ceil(timeoutSeconds),
      slots: this.#slots,
      machine_slots: background ? this.#limits.background : this.#limits.commands,
      session_slots: this.#limits.backgroundPerSession,
    };
    return [...Object.entries(settings).map(([name, value]) => `${name}=${value}`), '--', ...launch.argv];
  }
}

/** Never makes the session's folder: once that is gone, nothing can start. */
function makeFolder(job: Job): void {
  try {
    mkdirSync(job.folder);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}
