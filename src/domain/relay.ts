// A local workspace's tools run on the user's machine, in a client that only ever connects outwards. Workers leave
// calls in Postgres; the client polls any API process for them, claims each one before it acts, and reports back.
import { z } from 'zod';
import { Name } from './requests.ts';
import type { FileIntent, JobReport, Sandboxing, Session, ToolRequest, ToolResult, WorkspaceRef } from './tools.ts';
import { ProblemView } from './views.ts';

/** A poll is held this long, and keeps the workspace for its client somewhat longer. */
export const POLL_MS = 3000;
export const LEASE_MS = 8000;

interface Methods {
  describe: { takes: { session: Session }; gives: { guidance?: string; sandbox: Sandboxing } };
  run: { takes: { request: ToolRequest }; gives: ToolResult };
  abandon: { takes: { request: ToolRequest }; gives: ToolResult };
  endedJobs: { takes: { session: Session; ids: string[]; stop: boolean }; gives: JobReport[] };
  diff: { takes: { task_uid: string; workspace: WorkspaceRef }; gives: { base64: string } };
  close: { takes: { session: Session }; gives: undefined };
  removeTask: { takes: { task_uid: string }; gives: undefined };
}

export type RelayedCall = { [M in keyof Methods]: { method: M } & Methods[M]['takes'] }[keyof Methods];

export type ValueOf<Call extends RelayedCall> = Methods[Call['method']]['gives'];

const Reason = z.string().max(2000);

export const Poll = z.strictObject({
  client: Name.describe('New for each process.'),
  folder: z.strictObject({ id: Name, label: z.string().regex(/^\P{Cc}{1,5000}$/u) }),
  sandbox: z.discriminatedUnion('mode', [
    z.strictObject({ mode: z.literal('isolated'), network_problem: Reason.optional() }),
    z.strictObject({ mode: z.literal('external') }),
    z.strictObject({ mode: z.literal('none'), reason: Reason }),
  ]),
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
