// What the workflow and its activities say to each other. It is recorded in workflow history,
// so it holds ids and never content, and a later build must still read it.
import type { WorkflowLabels } from './errands.ts';

export interface RunRef {
  task: string;
  turn: string;
  /** Counted from 1; 0 for a turn that ends before it has begun. */
  run: number;
}

export interface Run extends RunRef {
  epoch: number;
}

/** Why a run stopped short. */
export interface Loss {
  reason: string;
  graceful: boolean;
}

/** Every activity's result names the journal up to and including this event. */
export interface Receipt {
  seq: number;
}

export type Beginning =
  | { next: 'rest' }
  | { next: 'wait'; ms: number }
  | { next: 'end'; last: RunRef }
  /** A run that is not `patient` does not wait for an unavailable workspace. */
  | ({ next: 'run'; run: Run; patient: boolean } & Receipt);

export type Stage = 'resolveWorkspace' | 'loadConfiguration';

export interface PlannedCall {
  step: string;
  summary: string;
  concurrent: boolean;
  /** Expected to take a moment, and harmless to attempt twice. */
  quick: boolean;
}

export type Next =
  | { next: 'model' }
  | { next: 'compact' }
  | { next: 'tools'; calls: PlannedCall[] }
  | { next: 'wait'; ms: number }
  | { next: 'end' };

export type CallProgress =
  | { status: 'done' }
  | { status: 'slow' }
  /** Look again after a signal, or after `ms`. */
  | { status: 'waiting'; ms?: number; subagent?: { id: string } & WorkflowLabels }
  | { status: 'ending' };

/** Temporal keeps no input and no worker for a local activity, so its result tells them. */
export interface QuickTrace {
  /** A tool call's key. A stage has none. */
  step?: string;
  worker: string;
  started_at: number;
  ended_at: number;
}

/** The `type`s of Temporal failures that the workflow tells apart. */
export const FAILURE = {
  workspaceUnavailable: 'WorkspaceUnavailable',
  workerLost: 'WorkerLost',
  handedOver: 'HandedOver',
  stepLost: 'StepLost',
} as const;
