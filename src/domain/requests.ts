import { z } from 'zod';
import { Refusal } from './errors.ts';
import { MAX_CALLER_TOOLS, MAX_INPUT_CHARS, MAX_INPUT_IMAGES, MAX_METADATA_BYTES } from './limits.ts';

/** Names end up in URLs, folder names and workflow ids. */
export const Name = z
  .string()
  .regex(/^[A-Za-z0-9_-][\w.-]{0,127}$/, 'use 1 to 128 letters, digits, "_", "-" or ".", not starting with "."');

export const JsonObject = z.record(z.string(), z.unknown());
export const HttpUrl = z.url({ protocol: /^https?$/, error: 'expected an http or https URL' }).max(2048);
export const EnvName = z.string().regex(/^[A-Za-z_]\w*$/, 'not a valid variable name');

const Text = z
  .string()
  .max(MAX_INPUT_CHARS, `longer than ${MAX_INPUT_CHARS} characters; upload it to the workspace as a file`)
  .regex(/\S/, 'must not be empty');

const InputPart = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('text'), text: Text }),
  z.strictObject({
    type: z.literal('image'),
    data: z.string().min(1).describe('The image in base64, or as a data: URL.'),
    media_type: z.string().optional().describe('Ignored: the type is read from the bytes.'),
  }),
]);

const InputParts = z
  .array(InputPart)
  .min(1, 'must not be empty')
  .refine(
    (parts) => parts.filter((part) => part.type === 'image').length <= MAX_INPUT_IMAGES,
    `more than ${MAX_INPUT_IMAGES} images; send the rest in another message`,
  )
  .refine(
    (parts) =>
      parts.reduce((chars, part) => chars + (part.type === 'text' ? part.text.length : 0), 0) <= MAX_INPUT_CHARS,
    `longer than ${MAX_INPUT_CHARS} characters; upload it to the workspace as a file`,
  );

export const Input = z.union([Text, InputParts], 'expected a string, or a list of text and image parts');
export type Input = z.infer<typeof Input>;

export const Permission = z.enum(['allow', 'ask', 'deny']);
export type Permission = z.infer<typeof Permission>;
export const Permissions = z.record(z.string().min(1).max(128), Permission);
export type Permissions = z.infer<typeof Permissions>;

const YEAR_SECONDS = 365 * 24 * 3600;

export const Limits = z.strictObject({
  rounds: z.int().positive().optional(),
  tokens: z.int().positive().optional(),
  cost_usd: z.number().positive().optional(),
  seconds: z.number().positive().max(YEAR_SECONDS).optional(),
  decision_seconds: z.number().positive().max(YEAR_SECONDS).optional().describe('A decision expires after this long.'),
});
export type Limits = z.infer<typeof Limits>;

export const CustomTool = z.strictObject({
  name: z.string().regex(/^[\w-]{1,64}$/, 'use 1 to 64 letters, digits, "_" or "-"'),
  description: z.string().max(16_000),
  parameters: JsonObject.describe('A JSON Schema for the arguments.'),
  url: HttpUrl.optional().describe('Where the worker POSTs the call. Without it, the caller answers a decision.'),
  repeatable: z.boolean().optional().describe('The call may be sent again after a crash.'),
  timeout_s: z.number().positive().max(3600).optional(),
});
export type CustomTool = z.infer<typeof CustomTool>;

const WorkspaceChoice = z.strictObject({
  name: Name.optional(),
  mode: z.enum(['server', 'local']).optional(),
  retry: z.enum(['always', 'resume_only']).optional(),
});

export const CreateTaskRequest = z.strictObject({
  input: Input,
  id: Name.optional(),
  model: z.string().min(1).max(256).optional(),
  instructions: z.string().optional(),
  workspace: z.union([z.literal(false), WorkspaceChoice], 'expected false, or {name?, mode?, retry?}').optional(),
  permissions: Permissions.optional(),
  limits: Limits.optional(),
  tools: z.array(CustomTool).max(MAX_CALLER_TOOLS).optional(),
  env: z
    .record(
      EnvName,
      z
        .string()
        .max(32_000)
        .regex(/^[^\0]*$/, 'must not hold a NUL'),
    )
    .optional(),
  secrets: z.array(z.string()).max(100).optional(),
  output_schema: JsonObject.optional(),
  webhook: z.union([HttpUrl, z.strictObject({ url: HttpUrl })], 'expected a URL, or {url}').optional(),
  metadata: JsonObject.refine(
    (metadata) => JSON.stringify(metadata).length <= MAX_METADATA_BYTES,
    `larger than ${MAX_METADATA_BYTES} bytes`,
  ).optional(),
});
export type CreateTaskRequest = z.infer<typeof CreateTaskRequest>;

export const MessageRequest = z.strictObject({ input: Input, queue: z.boolean().optional() });
export type MessageRequest = z.infer<typeof MessageRequest>;

export const SteerRequest = z.strictObject({ input: Input });
export const CancelRequest = z.strictObject({ turn: Name.optional().describe('Cancel only if this turn is running.') });
export const RetryRequest = z.strictObject({ limits: Limits.optional() });
export const RewindRequest = z.strictObject({ turn: Name.optional() });

const by = z.string().min(1).max(256).optional();
const Reply = z.string().max(MAX_INPUT_CHARS);

export const ApprovalAnswer = z.strictObject({
  approve: z.boolean(),
  remember: z.boolean().optional(),
  reason: z.string().max(16_000).optional(),
  by,
});
export const QuestionAnswer = z.strictObject({
  answers: z.array(z.union([Reply, z.array(Reply)])).describe('One for each question, in order.'),
  by,
});
export const ToolOutputAnswer = z.strictObject({ output: z.json(), by });
export const ToolErrorAnswer = z.strictObject({ error: Reply.min(1), by });

export const DecisionAnswer = z.union(
  [ApprovalAnswer, QuestionAnswer, ToolOutputAnswer, ToolErrorAnswer],
  'expected {approve, remember?, reason?}, {answers}, {output} or {error}, each with by?',
);
export type DecisionAnswer = z.infer<typeof DecisionAnswer>;

/** One line that names each field at fault. */
export function explainIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 5)
    .flatMap(innermostIssues)
    .map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message))
    .join('; ');
}

/** Of a union's branches, the one that got past the type check knows what is really wrong. */
function innermostIssues(issue: z.core.$ZodIssue): Pick<z.core.$ZodIssue, 'path' | 'message'>[] {
  if (issue.code === 'invalid_key') return issue.issues.map(({ message }) => ({ path: issue.path, message }));
  if (issue.code !== 'invalid_union') return [issue];
  const [branch, ...others] = issue.errors.filter((issues) =>
    issues.some(({ path, code }) => path.length > 0 || (code !== 'invalid_type' && code !== 'invalid_value')),
  );
  if (!branch || others.length > 0) return [issue];
  return branch.slice(0, 5).flatMap((inner) => innermostIssues({ ...inner, path: [...issue.path, ...inner.path] }));
}

export function parseRequest<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (!result.success) throw new Refusal(400, 'invalid_request', explainIssues(result.error));
  return result.data;
}
