// A task's journal is an ordered list of these events. They are stored for good and published
// over SSE, so a field may be added but never renamed or given a new meaning.
import type { Content } from './content.ts';
import type { Problem } from './errors.ts';
import type { Phase } from './phases.ts';
import type { DecisionAnswer, Limits } from './requests.ts';
import type { FileIntent, Sandboxing, ToolSpec, ToolStatus } from './tools.ts';
import type { Decision, ImageRef, Snapshot, Task, Usage } from './views.ts';

/** A call as the provider's stream gave it. */
export interface ModelCall {
  id: string;
  name: string;
  /** `{}` when they could not be read. */
  arguments: Record<string, unknown>;
  /** Why the arguments could not be read. Such a call is never run. */
  malformed?: string;
  /** Fields that the provider wants back on this call, under the names they came with. */
  echo?: Record<string, unknown>;
}

export interface ToolCall extends ModelCall {
  step: string;
  /** It changes nothing that its neighbours could see, so it may run beside them. */
  concurrent: boolean;
  /** It is permitted, and may have begun before its `tool.started`. */
  head_start?: true;
}

/** What a run's second stage loads. */
export interface Setup {
  tools: ToolSpec[];
  /** The workspace's AGENTS.md. */
  guidance?: string;
  /** Absent when the task has no workspace. */
  sandbox?: Sandboxing;
}

/** How a workflow asks for a run: `id` makes asking twice harmless, and `at` shows up a request that has gone stale. */
export interface RunTicket {
  id: string;
  at: number;
}

export interface Spending {
  rounds: number;
  usage: Usage;
  elapsed_ms: number;
}

export type Outcome = { phase: 'COMPLETED' | 'CANCELLED' } | { phase: 'FAILED'; error: Problem };

interface Payloads {
  /** `id` names the input that started it; `message` the queued one that it was. */
  'turn.started': { input: Content; id?: string; message?: string };
  'turn.retried': { limits?: Limits };
  /** The outcome is settled; only the clean-up is left. */
  'turn.ending': { outcome: Outcome; output?: string; output_json?: unknown; id?: string };
  'turn.ended': { outcome: Outcome };
  'turns.dropped': { turns: string[] };
  /** Withdraws any text that was still streaming. */
  'run.started': {
    run: number;
    worker: string;
    /** Temporal's run id. */
    execution: string;
    ticket: RunTicket;
    /** A recovery after a graceful stop is not `counted` against the turn. `since` is the last sign of life. */
    recovery?: { reason: string; counted: boolean; since?: string };
  };
  'run.ready': Record<never, never>;
  'model.started': { step: string; worker: string };
  'model.completed': {
    step: string;
    /** The alias that answered: `echo` goes back to that model only. */
    model: string;
    text: string;
    reasoning: string;
    calls: ToolCall[];
    usage?: Usage;
    /** Fields that the provider wants back on this message, under the names they came with. */
    echo?: Record<string, unknown>;
    /** Why the text stops short of a finished answer. */
    cut?: 'steer' | 'stop' | 'length' | 'content_filter';
  };
  /** Withdraws the attempt's text. */
  'model.failed': { step: string; error: Problem; usage?: Usage; retry_at?: string; overflowed?: true };
  'tool.started': { step: string; worker: string; subagent?: string };
  'tool.prepared': { step: string; intent: FileIntent };
  'tool.completed': {
    step: string;
    status: ToolStatus;
    output: string;
    images?: ImageRef[];
    /** The call was never run because the model made it wrongly. */
    invalid?: true;
    job?: { id: string; ended: boolean };
  };
  'decision.requested': { decision: Decision };
  /** Without an answer it expired, or a subagent no longer needs it. */
  'decision.resolved': { id: string; step: string; answer?: DecisionAnswer };
  'steer.accepted': { id: string; input: Content };
  'steer.applied': { id: string; input: Content };
  /** Input that comes as a turn is ending can be `ahead`: it goes first, even after a failure or a cancel. */
  'message.queued': { id: string; input: Content; ahead?: true };
  'message.withdrawn': { id: string };
  /** Written when the setup differs from the last one. */
  'context.configured': { setup: Setup };
  /** Something that Holdfast tells the model: a background job's result, or what is wrong with an answer. */
  'context.noted': { about: 'job' | 'output_schema'; text: string; job?: string };
  /** From here on the model sees `summary` in place of all events before `keep_from`. */
  'context.compacted': { step: string; summary: string; keep_from: number; setup: Setup; usage?: Usage };
  /** What a subagent and its own subagents have spent so far. */
  'subagent.spent': { step: string } & Spending;
}

/** An event before it has a place in the journal. `turn` defaults to the task's latest. */
export type NewEvent = { [T in keyof Payloads]: { type: T; turn?: string } & Payloads[T] }[keyof Payloads];

/** `phase` is the task's phase once the event has happened. */
export type JournalEvent = NewEvent & { seq: number; at: string; turn: string; phase: Phase };

export type EventOf<T extends JournalEvent['type']> = Extract<JournalEvent, { type: T }>;

/** Text on its way. Deltas are dropped when their step commits, since the commit holds the whole. */
export type Delta = { step: string; turn: string; text: string } & (
  | { type: 'model.delta'; kind: 'text' | 'reasoning' }
  | { type: 'tool.delta' }
);

export type TaskEvent = JournalEvent | (Delta & { seq: number });

/** What GET /v1/tasks/:id/events sends: `type` is the SSE event's name and `seq` its id. */
export type StreamEvent =
  ({ type: 'snapshot'; seq: number } & Snapshot) | TaskEvent | { type: 'task'; task: Task } | { type: 'task.deleted' };
