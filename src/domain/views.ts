// What the API answers with. The schemas give both the types and the OpenAPI document.
import { z } from 'zod';
import { PHASES } from './phases.ts';
import { DecisionAnswer, JsonObject } from './requests.ts';

const Phase = z.enum(PHASES);
const Time = z.iso.datetime();
export const ProblemView = z.object({ code: z.string(), message: z.string() });

export const Usage = z.object({ input_tokens: z.int(), output_tokens: z.int(), cost_usd: z.number().optional() });
export type Usage = z.infer<typeof Usage>;

/** The bytes are at GET /v1/tasks/:id/images/:image. */
export const ImageRef = z.object({ id: z.string(), media_type: z.string(), width: z.int(), height: z.int() });
export type ImageRef = z.infer<typeof ImageRef>;

export const Decision = z.object({
  id: z.string(),
  kind: z.enum(['approval', 'question', 'client_tool']),
  step: z.string(),
  tool_call_id: z.string(),
  name: z.string(),
  arguments: JsonObject,
  reason: z.string().optional().describe('Why approval is needed.'),
  permissions: z.array(z.string()).optional().describe('What `remember` would settle for the rest of the task.'),
  subagent: z.string().optional().describe('The task that is asking, when it is a subagent of this one.'),
  expires_at: Time.optional(),
});
export type Decision = z.infer<typeof Decision>;

export const Task = z.object({
  id: z.string(),
  phase: Phase,
  title: z.string().describe('The start of the first request.'),
  model: z.string(),
  owner: z.string().optional(),
  parent: z.string().optional().describe('The task that spawned this subagent.'),
  metadata: JsonObject,
  workspace: z.object({ name: z.string(), mode: z.enum(['server', 'local']), path: z.string().optional() }).optional(),
  turn: z.string().optional().describe('The latest turn.'),
  output: z.string().optional(),
  output_json: z.unknown().optional(),
  error: ProblemView.optional(),
  decisions: z.array(Decision),
  queued: z.int().describe('Messages waiting to become turns.'),
  usage: Usage,
  recoveries: z.int(),
  started_at: Time,
  elapsed_ms: z.int().describe('Time at work: neither downtime nor waiting for a person.'),
  last_activity_at: Time,
  temporal_url: z.string().optional(),
});
export type Task = z.infer<typeof Task>;

const Said = z.object({ text: z.string(), images: z.array(ImageRef).optional() });

export const ToolPart = z.object({
  type: z.literal('tool'),
  id: z.string().describe("The model's id for the call; providers may repeat it."),
  step: z.string().describe('Unique to this call.'),
  name: z.string(),
  arguments: JsonObject,
  status: z.enum(['pending', 'running', 'ok', 'error', 'denied', 'cancelled', 'unknown']),
  output: z.string().optional(),
  images: z.array(ImageRef).optional(),
  subagent: z.string().optional().describe('The task that this call spawned.'),
  decision: Decision.pick({ id: true, kind: true, reason: true, expires_at: true })
    .extend({ answer: DecisionAnswer.optional(), expired: z.boolean().optional() })
    .optional(),
});
export type ToolPart = z.infer<typeof ToolPart>;

export const Part = z.discriminatedUnion('type', [
  z.object({
    type: z.enum(['text', 'reasoning']),
    text: z.string(),
    partial: z.literal(true).optional().describe('Still streaming; withdrawn if the call is made again.'),
  }),
  Said.extend({ type: z.literal('steer') }),
  ProblemView.extend({ type: z.literal('error') }),
  ToolPart,
]);
export type Part = z.infer<typeof Part>;

export const Turn = z.object({
  id: z.string(),
  phase: Phase,
  request: Said,
  parts: z.array(Part),
  run: z.int().describe('How many runs the turn has had; more than one after a recovery or a retry.'),
  retrying: ProblemView.extend({ at: Time }).optional().describe('The provider failed and will be tried again.'),
  steers: z
    .array(Said.extend({ id: z.string() }))
    .optional()
    .describe('Accepted, and waiting to join the turn.'),
});
export type Turn = z.infer<typeof Turn>;

export const ResumeTurn = z.object({ id: z.string(), run: z.int(), prefix: z.array(Part) });
export type ResumeTurn = z.infer<typeof ResumeTurn>;

export const page = <T extends z.ZodType>(item: T) =>
  z.object({ data: z.array(item), next_cursor: z.string().nullable() });
export interface Page<T> {
  data: T[];
  next_cursor: string | null;
}

export const TurnsPage = page(Turn).extend({ resume_turn: ResumeTurn.optional() });
export type TurnsPage = z.infer<typeof TurnsPage>;

export const Snapshot = z.object({ task: Task, turns: z.array(Turn), resume_turn: ResumeTurn.optional() });
export type Snapshot = z.infer<typeof Snapshot>;

export const QueuedMessage = Said.extend({ id: z.string(), queued_at: Time, paused: z.boolean() });
export type QueuedMessage = z.infer<typeof QueuedMessage>;

export const HistoryStep = z.object({
  kind: z.enum(['stage', 'model', 'tool', 'compaction', 'cleanup']),
  step: z.string().optional(),
  summary: z.string(),
  status: z.enum(['scheduled', 'running', 'completed', 'failed', 'lost', 'cancelled']),
  worker: z.string().optional(),
  attempts: z.int().optional(),
  failure: z.string().optional(),
  started_at: Time,
  ended_at: Time.optional(),
});
export type HistoryStep = z.infer<typeof HistoryStep>;

export const HistoryRun = z.object({
  run: z.int(),
  reason: z.string().optional().describe('Why the run before it stopped.'),
  execution: z.string().describe("Temporal's run id."),
  workers: z.array(z.string()),
  started_at: Time,
  ended_at: Time.optional(),
  steps: z.array(HistoryStep),
});
export type HistoryRun = z.infer<typeof HistoryRun>;

export const HistoryTurn = Turn.extend({ runs: z.array(HistoryRun) });
export type HistoryTurn = z.infer<typeof HistoryTurn>;

export const Worker = z.object({
  id: z.string(),
  host: z.string(),
  pid: z.int(),
  pool: z.string().describe('The Temporal task queue that it serves.'),
  tasks: z.array(z.string()),
});
export type Worker = z.infer<typeof Worker>;

export const FileEntry = z.object({
  name: z.string(),
  type: z.enum(['file', 'directory', 'symlink', 'other']),
  size: z.int(),
  modified_at: Time,
});
export type FileEntry = z.infer<typeof FileEntry>;

export const ModelView = z.object({ id: z.string(), default: z.boolean(), demo: z.boolean() });
export type ModelView = z.infer<typeof ModelView>;

export const JsonEvent = z.looseObject({ type: z.string(), seq: z.int(), at: Time, turn: z.string(), phase: Phase });
