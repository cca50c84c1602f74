import type { NewEvent } from './events.ts';
import { newId } from './ids.ts';
import { type TaskRecord, viewOf } from './task-record.ts';

export interface Webhook {
  id: string;
  url: string;
  /** The URL's origin. */
  receiver: string;
  /** Fixed when the event happens, and the same for every attempt. */
  json: string;
}

const TYPES: Partial<Record<NewEvent['type'], string>> = {
  'decision.requested': 'decision.requested',
  'turn.ended': 'task.ended',
};

/** `task` is as this event leaves it, before any later one of the same commit. */
export function webhookFor(task: TaskRecord, event: NewEvent): Webhook | undefined {
  const url = task.settings.webhook;
  const type = TYPES[event.type];
  if (!url || !type) return undefined;
  // The commit has counted the time up to now.
  const view = { ...viewOf(task), elapsed_ms: task.state.elapsed_ms };
  const data = { task: view, decision: 'decision' in event ? event.decision : undefined };
  const json = JSON.stringify({ type, timestamp: view.last_activity_at, data });
  const { href, origin } = new URL(url);
  return { id: newId('webhook'), url: href, receiver: origin, json };
}
