// Which tools a task has, and who runs each.
import type { ToolCall } from '../domain/events.ts';
import { mismatch } from '../domain/json-schema.ts';
import { MAX_SUBAGENT_DEPTH } from '../domain/limits.ts';
import { isDenied } from '../domain/permissions.ts';
import type { CustomTool } from '../domain/requests.ts';
import { sessionOf, type TaskRecord } from '../domain/task-record.ts';
import type { OpenCall, TurnState } from '../domain/task-state.ts';
import type { ToolHooks, ToolRequest, ToolResult, ToolSpec } from '../domain/tools.ts';
import { ASK_USER } from '../tools/ask-user.ts';
import { checkArguments, WORKSPACE_TOOLS } from '../tools/catalog.ts';
import { SPAWN_AGENT } from '../tools/spawn-agent.ts';
import { secretsOf } from './configured.ts';
import type { Services } from './services.ts';
import type { Step } from './step.ts';

/** In a stable order, for providers' caches. Of two with one name, the task's own wins. */
export async function toolsFor({ config }: Services, { settings }: TaskRecord): Promise<ToolSpec[]> {
  const tools = [
    ...(settings.workspace ? WORKSPACE_TOOLS : []),
    ASK_USER,
    ...((settings.parent?.depth ?? 0) < MAX_SUBAGENT_DEPTH ? [SPAWN_AGENT] : []),
    ...[...config.tools, ...settings.tools].map(specOf),
  ];
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  return [...byName.values()].filter(({ name }) => !isDenied(settings.permissions, name));
}

const specOf = ({ name, description, parameters, url, repeatable }: CustomTool): ToolSpec => ({
  name,
  description,
  parameters,
  source: url ? 'http' : 'client',
  recovery: repeatable ? 'repeatable' : 'at_most_once',
  read_only: false,
});

export const argumentProblem = async (spec: ToolSpec, args: Record<string, unknown>): Promise<string | undefined> =>
  spec.source === 'workspace' ? checkArguments(spec.name, args) : mismatch(spec.parameters, args);

export function invoke(
  step: Step,
  spec: ToolSpec,
  call: ToolCall,
  earlier: OpenCall,
  hooks: ToolHooks,
  approved: string | undefined,
): Promise<ToolResult> {
  const { services, record, turn } = step;
  const request = spec.source === 'workspace' && workspaceRequest(services, record, turn, call, earlier);
  if (!request) throw new Error(`Nothing runs the ${spec.source} tool ${spec.name}`);
  return services.hostFor(request.session.workspace).run({ ...request, approved }, hooks);
}

export function workspaceRequest(
  { config }: Services,
  task: TaskRecord,
  turn: TurnState,
  { step, name, arguments: args }: ToolCall,
  { intent }: OpenCall,
): ToolRequest | undefined {
  const session = sessionOf(task, turn);
  const { settings } = task;
  return (
    session && { session, step, name, arguments: args, env: settings.env, secrets: secretsOf(config, settings), intent }
  );
}
