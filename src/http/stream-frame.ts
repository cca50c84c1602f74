// The published list of what GET /v1/tasks/:id/events sends.
import { z } from 'zod';
import type { JournalEvent, StreamEvent } from '../domain/events.ts';
import { JsonEvent, Snapshot, Task } from '../domain/views.ts';

/** Keyed by the events' own types, so that adding or removing one does not compile until it is done here too. */
const STORED: Record<JournalEvent['type'], string> = {
  'turn.started': 'A turn begins with `input`.',
  'turn.retried': 'A failed turn goes on, with any raised `limits`.',
  'turn.ending': "The turn's `outcome` is settled, with its `output` and `output_json`. Only the clean-up is left.",
  'turn.ended': 'The turn is over, with this `outcome`.',
  'turns.dropped': 'A rewind dropped these `turns`.',
  'run.started': 'Run number `run` begins on `worker`, after a crash with `recovery`. Withdraws streaming text.',
  'run.ready': 'The run has its workspace and configuration.',
  'model.started': 'The model call `step` begins.',
  'model.completed': 'The `text`, `reasoning`, `calls` and `usage` of `step`. Replaces its deltas.',
  'model.failed': 'An attempt at `step` ended in `error`, to be made again at `retry_at`. Withdraws its deltas.',
  'tool.started': 'The call `step` runs on `worker`, or as the task `subagent`.',
  'tool.prepared': 'The call `step` is about to replace the file in `intent`.',
  'tool.completed': 'The `status`, `output` and `images` of the call `step`. Replaces its deltas.',
  'decision.requested': 'The turn waits for `decision`.',
  'decision.resolved': 'Decision `id` got its `answer`, or ended without one.',
  'steer.accepted': 'Steer `id` is waiting to join the turn with `input`.',
  'steer.applied': 'Steer `id` has joined the turn.',
  'message.queued': 'Message `id` is waiting to become a turn with `input`.',
  'message.withdrawn': 'Message `id` was taken out of the queue.',
  'context.configured': "The model's tools and guidance are now `setup`.",
  'context.noted': 'The model is told `text`, `about` a background job or a faulty answer.',
  'context.compacted': 'The model sees `summary` in place of the events before `keep_from`.',
  'subagent.spent': 'The `rounds` and `usage` so far of the subagent of the call `step`.',
};

const delta = { seq: z.int(), turn: z.string(), step: z.string(), text: z.string() };

const PASSING: { [T in Exclude<StreamEvent['type'], JournalEvent['type']>]: z.ZodObject } = {
  snapshot: Snapshot.extend({ seq: z.int() }).describe('The task and its turns so far. Replaces all that came before.'),
  'model.delta': z.object({ ...delta, kind: z.enum(['text', 'reasoning']) }).describe('More of the reply to `step`.'),
  'tool.delta': z.object(delta).describe('More output of the call `step`.'),
  task: z.object({ task: Task }).describe('The task as it now stands.'),
  'task.deleted': z.object({}).describe('The task is gone, and the stream ends.'),
};

const variant = (type: string, schema: z.ZodObject, description = schema.description) =>
  schema.extend({ type: z.literal(type) }).meta({ title: type, description });

export const StreamFrame = z
  .union([
    ...Object.entries(PASSING).map(([type, schema]) => variant(type, schema)),
    ...Object.entries(STORED).map(([type, description]) => variant(type, JsonEvent, description)),
  ])
  .describe("The `data` of one frame. Its `type` is the frame's event name, and its `seq`, if any, the frame's id.");
