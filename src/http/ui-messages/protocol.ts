// The part of the AI SDK's UI message protocol that Holdfast speaks.
import { z } from 'zod';
import { PHASES } from '../../domain/phases.ts';
import { CreateTaskRequest, JsonObject, Name } from '../../domain/requests.ts';
import { ProblemView } from '../../domain/views.ts';

const TextPart = z.object({
  type: z.enum(['text', 'reasoning']),
  id: z.string().optional(),
  text: z.string(),
  state: z.enum(['streaming', 'done']).optional(),
});
export type TextPart = z.infer<typeof TextPart>;

const FilePart = z.object({ type: z.literal('file'), mediaType: z.string(), url: z.string() });

const CallPart = z.object({
  type: z.templateLiteral(['tool-', z.string()]),
  toolCallId: z.string(),
  state: z.enum([
    'input-available',
    'approval-requested',
    'approval-responded',
    'output-available',
    'output-error',
    'output-denied',
  ]),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
  preliminary: z.boolean().optional(),
  providerExecuted: z.boolean().optional().describe('False while the call is for the client to answer.'),
  toolMetadata: JsonObject.optional(),
  approval: z
    .object({
      id: z.string(),
      requestReason: z.string().optional(),
      approved: z.boolean().optional(),
      reason: z.string().optional(),
    })
    .optional(),
});
export type CallPart = z.infer<typeof CallPart>;

export const UiPart = z.union([
  TextPart,
  FilePart,
  CallPart,
  z.object({ type: z.literal('step-start') }),
  z.object({ type: z.literal('steering-message'), id: z.string(), parts: z.array(z.union([TextPart, FilePart])) }),
]);
export type UiPart = z.infer<typeof UiPart>;

export const isText = (part: UiPart): part is TextPart => 'text' in part;
export const isCall = (part: UiPart): part is CallPart => 'toolCallId' in part;

export const UiMessage = z.object({
  id: z.string(),
  role: z.enum(['user', 'assistant']),
  // The SDK merges metadata, so only a null takes an error away.
  metadata: z.object({ phase: z.enum(PHASES), error: ProblemView.nullable() }).optional(),
  parts: z.array(UiPart),
});
export type UiMessage = z.infer<typeof UiMessage>;

const SentMessage = z.object({
  id: z.string().regex(/^[!-~]{1,128}$/, 'use 1 to 128 printable ASCII characters without spaces'),
  role: z.enum(['system', 'user', 'assistant']),
  parts: z.array(z.looseObject({ type: z.string() })),
});
export type SentMessage = z.infer<typeof SentMessage>;

export const ChatRequest = CreateTaskRequest.omit({ input: true })
  .extend({
    id: Name.describe("The chat's id, which is the task's."),
    messages: z.array(SentMessage).describe('Only the last is read: the task has the rest.'),
    trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
    messageId: z.string().optional(),
  })
  .describe("The task's options count in the request that makes the task, and are ignored after it.");
export type ChatRequest = z.infer<typeof ChatRequest>;

export type Chunk = { type: string } & Record<string, unknown>;

/** An app may keep parts of its own in a message. */
export const knownParts = ({ parts }: SentMessage): UiPart[] =>
  parts.flatMap((part) => UiPart.safeParse(part).data ?? []);
