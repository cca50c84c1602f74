import { z } from 'zod';
import { Refusal } from '../domain/errors.ts';
import { explainIssues } from '../domain/requests.ts';
import type { ToolHooks, ToolRequest, ToolResult, ToolSpec } from '../domain/tools.ts';
import type { Jobs } from '../workspace/jobs.ts';
import type { Mount } from '../workspace/mounts.ts';
import type { Root } from '../workspace/paths.ts';
import type { Sandbox } from '../workspace/sandbox.ts';
import type { Mask } from '../workspace/secrets.ts';

/** One call, and the place where it runs. */
export interface Call {
  request: ToolRequest;
  root: Root;
  /** The workspace as commands see it. */
  workspace: Mount;
  /** The task's and the session's own folders. */
  task: string;
  session: string;
  sandbox: Sandbox;
  jobs: Jobs;
  /** All results are masked. A tool that cuts text masks it first, so that no half of a secret is left. */
  mask: Mask;
}

interface Definition<Arguments> extends Omit<ToolSpec, 'parameters' | 'source'> {
  schema: z.ZodType<Arguments>;
  /** A Refusal that it throws becomes the call's result. */
  run(args: Arguments, call: Call, hooks: ToolHooks): Promise<ToolResult>;
  /** Stops a started call for good. Gives nothing if the call had no effect. */
  abandon?(call: Call): Promise<ToolResult | undefined>;
}

export interface Tool extends Pick<Definition<unknown>, 'abandon'> {
  spec: ToolSpec;
  check(args: unknown): string | undefined;
  run(call: Call, hooks: ToolHooks): Promise<ToolResult>;
}

export function parametersOf(schema: z.ZodType): ToolSpec['parameters'] {
  const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: 'input' });
  return parameters;
}

export function defineTool<Arguments>({ schema, run, abandon, ...spec }: Definition<Arguments>): Tool {
  const parameters = parametersOf(schema);
  const parse = (args: unknown) => schema.safeParse(withoutNulls(args));
  return {
    spec: { ...spec, parameters, source: 'workspace' },
    abandon,
    check(args) {
      const { error } = parse(args);
      return error && explainIssues(error);
    },
    async run(call, hooks) {
      const parsed = parse(call.request.arguments);
      if (!parsed.success) throw mistake(`The arguments do not fit: ${explainIssues(parsed.error)}`);
      return run(parsed.data, call, hooks);
    },
  };
}

/** Many models write null for an argument that they mean to leave out. */
const withoutNulls = (args: unknown): unknown =>
  args && typeof args === 'object' && !Array.isArray(args)
    ? Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null))
    : args;

export const mistake = (message: string): Refusal => new Refusal(400, 'tool_error', message);
export const ok = (output: string): ToolResult => ({ status: 'ok', output });

/** Text that is handed to a program. */
export const Argument = z.string().refine((text) => !text.includes('\0'), 'must not hold a NUL');
export const FilePath = z
  .string()
  .min(1)
  .describe("Relative to the workspace's top folder, whatever the shell's directory.");
