// A local workspace's tools run on the user's machine, in a client that only ever connects outwards. Workers leave
// calls in Postgres; the client polls any API process for them, claims each one before it acts, and reports back.
import { z } from 'zod';
import { MAX_INPUT_IMAGES, MAX_RESULT_BYTES } from './limits.ts';
import { Name } from './requests.ts';
import type { FileIntent, Session, ToolRequest, WorkspaceRef } from './tools.ts';
import { ImageRef, ProblemView } from './views.ts';

/** A poll is held this long, and keeps the workspace for its client somewhat longer. */
export const POLL_MS = 3000;
export const LEASE_MS = 8000;

const Reason = z.string().max(2000);

const Sandbox = z.discriminatedUnion('mode', [
  z.strictObject({ mode: z.literal('isolated'), network_problem: Reason.optional() }),
  z.strictObject({ mode: z.literal('external') }),
  z.strictObject({ mode: z.literal('none'), reason: Reason }),
]);

const Result = z.object({
  status: z.enum(['ok', 'error', 'denied', 'cancelled', 'unknown']),
  output: z.string().max(MAX_RESULT_BYTES),
  images: z
    .array(ImageRef.omit({ id: true }).extend({ media_type: z.enum(['image/png', 'image/jpeg']), base64: z.string() }))
    .max(MAX_INPUT_IMAGES)
    .optional(),
  job: z.object({ id: z.string(), ended: z.boolean() }).optional(),
});

export type RelayedCall =
  | { method: 'describe'; session: Session }
  | { method: 'run'; request: ToolRequest }
  | { method: 'abandon'; request: ToolRequest }
  | { method: 'endedJobs'; session: Session; ids: string[]; stop: boolean }
  | { method: 'diff'; task_uid: string; workspace: WorkspaceRef }
  | { method: 'close'; session: Session }
  | { method: 'removeTask'; task_uid: string };

/** What a call that succeeds is answered with. */
export const VALUES = {
  describe: z.object({ guidance: z.string().optional(), sandbox: Sandbox }),
  run: Result,
  abandon: Result,
  endedJobs: z.array(z.object({ id: z.string(), text: z.string() })),
  diff: z.object({ base64: z.string() }),
  close: z.unknown().optional(),
  removeTask: z.unknown().optional(),
} satisfies Record<RelayedCall['method'], z.ZodType>;

export type ValueOf<Call extends RelayedCall> = z.infer<(typeof VALUES)[Call['method']]>;

export const Poll = z.strictObject({
  client: Name.describe('New for each process.'),
  folder: z.strictObject({ id: Name, label: z.string().regex(/^\P{Cc}{1,5000}$/u) }),
  sandbox: Sandbox,
  serving: z.boolean().optional().describe('What the last poll said. Any other answer is given at once.'),
  working: z.array(z.int()).describe('The calls that the client has in hand.'),
});
export type Poll = z.infer<typeof Poll>;

export interface Work {
  /** False while another client serves the same folder. */
  serving: boolean;
  calls: { key: number; call: RelayedCall }[];
  /** Of the calls in hand, those that nobody waits for any more. */
  dropped: number[];
}

const Intent = z.strictObject({
  path: z.string(),
  temp: z.string(),
  before: z.string().nullable(),
  after: z.string(),
  output: z.string(),
});

export const Answer = z.strictObject({ value: z.unknown().optional(), error: ProblemView.optional() });
export type Answer = z.infer<typeof Answer>;

export const Report = z.discriminatedUnion('type', [
  z.strictObject({ client: Name, type: z.literal('claim') }),
  z.strictObject({ client: Name, type: z.literal('output'), offset: z.int().min(0), text: z.string().min(1) }),
  z.strictObject({ client: Name, type: z.literal('intent'), intent: Intent }),
  z.strictObject({ client: Name, type: z.literal('answer'), answer: Answer }),
]);
export type Report = z.infer<typeof Report>;

export const Leave = z.strictObject({ client: Name });

/** How far earlier clients got with a call. */
export interface Claim {
  output_chars: number;
  intent: FileIntent | null;
}
