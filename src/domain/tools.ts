import type { Image } from './content.ts';

/** What a second attempt does after a crash: runs again, checks the file, attaches, or reports `unknown`. */
type Recovery = 'repeatable' | 'verifiable' | 'attachable' | 'at_most_once';

export type ToolStatus = 'ok' | 'error' | 'denied' | 'cancelled' | 'unknown';

/** A tool as the model is told of it, and as the loop schedules it. */
export interface ToolSpec {
  name: string;
  description: string;
  /** JSON Schema. */
  parameters: Record<string, unknown>;
  source: 'workspace' | 'http' | 'mcp' | 'client' | 'question' | 'subagent';
  recovery: Recovery;
  read_only: boolean;
}

export interface ToolResult {
  status: ToolStatus;
  output: string;
  images?: Image[];
  /** Set when the call started a background job, or showed the model how one ended. */
  job?: { id: string; ended: boolean };
}

/** Recorded before a file is replaced, so that a second attempt can tell whether it was. */
export interface FileIntent {
  /** Both relative to the workspace. */
  path: string;
  temp: string;
  /** Hashes of the content; `before` is null for a new file. */
  before: string | null;
  after: string;
  /** What the call answers once the file is in place. */
  output: string;
}

export type Sandboxing =
  /** `network_problem` says why approved network access would run without isolation. */
  { mode: 'isolated'; network_problem?: string } | { mode: 'external' } | { mode: 'none'; reason: string };

export interface WorkspaceRef {
  name: string;
  mode: 'server' | 'local';
  owner?: string;
}

/**
 * One turn's stay in a workspace, across all its runs. Its jobs live as long as it does; a /retry is a new session.
 * The home folder, the working directory and exported variables belong to the task and outlast it.
 */
export interface Session {
  workspace: WorkspaceRef;
  /** Names the task's private folder. Unlike a task's id, it is never reused. */
  task_uid: string;
  /** For a subagent, the uids of the tasks above it. */
  ancestors?: string[];
  id: string;
}

export interface ToolRequest {
  session: Session;
  step: string;
  name: string;
  arguments: Record<string, unknown>;
  env: Record<string, string>;
  /** Set in the commands' environment, never written down, and masked in all output. */
  secrets: Record<string, string>;
  /** What an earlier attempt recorded. */
  intent?: FileIntent;
  /** The reasons given to the person who approved the call. A user's machine may have less isolation by now. */
  approved?: string;
}

export interface ToolHooks {
  /** On abort a tool only lets go and rejects: its job goes on. */
  signal: AbortSignal;
  /** Live output. Every attempt gives the same text from the start; the caller skips what it has seen. */
  output(text: string): void;
  /** Rejects if this attempt no longer owns the step, and then the file must stay untouched. */
  recordIntent(intent: FileIntent): Promise<void>;
}

export interface JobReport {
  id: string;
  /** How it ended and its output, as the model should read it. */
  text: string;
}

/**
 * Where workspace tools run: on the worker, or on a user's machine. Everything passed is plain JSON.
 * `open`, `describe` and `run` reject with WorkspaceUnavailable when the folder is gone; the rest work without it.
 */
export interface WorkspaceHost {
  /** Stage one. Makes the folder only if `create`, and makes the session: nothing else does. */
  open(session: Session, create: boolean): Promise<void>;
  /** Stage two. Gives nothing while a user's machine is not connected. */
  describe(session: Session): Promise<{ guidance?: string; sandbox: Sandboxing } | undefined>;
  /** For a host whose isolation can change in the middle of a run. */
  sandboxNow?(workspace: WorkspaceRef): Promise<Sandboxing | undefined>;
  /** Starts a call or takes it up again. The model's own mistakes are results, not rejections. */
  run(request: ToolRequest, hooks: ToolHooks): Promise<ToolResult>;
  /** Starts an attachable call if that can be done at once, and does not wait for it. */
  start?(request: ToolRequest): void;
  /** Stops a call that was started, for good, and tells how far it got. */
  abandon(request: ToolRequest): Promise<ToolResult>;
  /** Those of these background jobs that have ended. With `stop`, all are ended first. */
  endedJobs(
    session: Session,
    ids: string[],
    options: { stop: boolean; secrets: Record<string, string> },
  ): Promise<JobReport[]>;
  /** Ends every process of the session and removes its folder. No job of it can start afterwards. */
  close(session: Session): Promise<void>;
}
