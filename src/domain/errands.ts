// An errand is something to do outside Postgres because of a change inside it. It is committed with
// the change, tried at once, and tried again by any worker until it is done, so doing it twice must be harmless.
import type { NewEvent } from './events.ts';
import type { TaskRecord } from './task-record.ts';
import type { Session, WorkspaceRef } from './tools.ts';

export type SignalName = 'message' | 'steer' | 'decision' | 'cancel';

export type Errand =
  /** `start` opens the task's workflow if it is closed. */
  | { kind: 'signal'; task: string; signal: SignalName; id: string; start?: WorkflowLabels }
  | { kind: 'close_session'; session: Session }
  | { kind: 'remove_files'; task_uid: string; workspace: WorkspaceRef; own: boolean };

/** What tells an operator which task a workflow is. */
export interface WorkflowLabels {
  title: string;
  model: string;
  owner?: string;
}

export const labelsOf = ({ settings, owner }: TaskRecord): WorkflowLabels => ({
  title: settings.title,
  model: settings.model,
  owner: owner ?? undefined,
});

export const signalErrand = (task: TaskRecord, signal: SignalName, id: string): Errand => ({
  kind: 'signal',
  task: task.id,
  signal,
  id,
  start: labelsOf(task),
});

const PARENT_MUST_LOOK: NewEvent['type'][] = ['decision.requested', 'decision.resolved', 'turn.ended', 'turns.dropped'];

/** The errands that these events call for, whoever wrote them. `task` is as they leave it. */
export function errandsAfter(task: TaskRecord, events: NewEvent[]): Errand[] {
  const { parent } = task.settings;
  if (!parent || !events.some(({ type }) => PARENT_MUST_LOOK.includes(type))) return [];
  return [{ kind: 'signal', task: parent.id, signal: 'decision', id: parent.step }];
}
