import { uncountedMs } from './clock.ts';
import type { TaskSettings } from './task-settings.ts';
import { phaseOf, type TaskState, type TurnState } from './task-state.ts';
import type { Session } from './tools.ts';
import type { Task } from './views.ts';

/** A task as it is stored. Times are in milliseconds since 1970. */
export interface TaskRecord {
  /** Joins the task to its rows. Unlike `id`, it is never reused. */
  key: number;
  id: string;
  owner: string | null;
  settings: TaskSettings;
  state: TaskState;
  /** Goes up with every change of `state`. */
  version: number;
  /** The last seq given out. */
  seq: number;
  started_at: number;
  last_activity_at: number;
  /** When a worker was last seen working on it. */
  alive_at: number;
}

export function sessionOf({ settings }: TaskRecord, turn: TurnState): Session | undefined {
  if (!settings.workspace) return undefined;
  const { name, mode, owner } = settings.workspace;
  const { uid: task_uid, ancestors } = settings;
  return { workspace: { name, mode, owner }, task_uid, ancestors, id: `${turn.id}-${turn.retries}` };
}

export function viewOf({ id, owner, settings, state, ...record }: TaskRecord): Task {
  const { turn } = state;
  const ending = turn?.ended && turn.ending;
  return {
    id,
    phase: phaseOf(state),
    title: settings.title,
    model: settings.model,
    owner: owner ?? undefined,
    parent: settings.parent?.id,
    metadata: settings.metadata,
    workspace: settings.workspace && { name: settings.workspace.name, mode: settings.workspace.mode },
    turn: turn?.id,
    output: ending?.output,
    output_json: ending?.output_json,
    error: ending?.outcome.phase === 'FAILED' ? ending.outcome.error : undefined,
    decisions: turn?.decisions ?? [],
    queued: state.queue.length,
    usage: state.usage,
    recoveries: state.recoveries,
    started_at: new Date(record.started_at).toISOString(),
    elapsed_ms: state.elapsed_ms + uncountedMs(turn, record.alive_at, Date.now()),
    last_activity_at: new Date(record.last_activity_at).toISOString(),
  };
}
