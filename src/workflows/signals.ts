import type { SignalName } from '../domain/errands.ts';

export const TASK_WORKFLOW = 'task';

export const SIGNALS: SignalName[] = ['message', 'steer', 'decision', 'cancel'];

/**
 * The API commits an input and then sends only this. Any other payload was sent by hand: it holds
 * the content itself, and has yet to be checked and committed.
 */
export interface Announcement {
  id: string;
  accepted: true;
}

export const isAnnouncement = (payload: unknown): payload is Announcement =>
  typeof payload === 'object' && payload !== null && 'accepted' in payload && payload.accepted === true;

/** Short, because it is how long a task stalls when its worker dies inside a workflow task. */
export const WORKFLOW_TASK_TIMEOUT = '2s';
