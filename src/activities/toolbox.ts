// Which tools a task has, and who runs each.
import type { ToolCall } from '../domain/events.ts';
import { mismatch, schemaProblem } from '../domain/json-schema.ts';
import { MAX_SUBAGENT_DEPTH } from '../domain/limits.ts';
import { isDenied } from '../domain/permissions.ts';
import type { CustomTool } from '../domain/requests.ts';
import { sessionOf, type TaskRecord } from '../domain/task-record.ts';
import type { OpenCall, TurnState } from '../domain/task-state.ts';
import type { ToolHooks, ToolRequest, ToolResult, ToolSpec } from '../domain/tools.ts';
import { ASK_USER } from '../tools/ask-user.ts';
import { checkArguments, WORKSPACE_TOOLS } from '../tools/catalog.ts';
import { callHttpTool } from '../tools/http.ts';
import { notSent } from '../tools/outcomes.ts';
import { SPAWN_AGENT } from '../tools/spawn-agent.ts';
import { maskFor } from '../workspace/secrets.ts';
import { fitted } from './completion.ts';
import { secretsOf } from './configured.ts';
import { setupIn } from './position.ts';
import type { Services } from './services.ts';
import type { Step } from './step.ts';

/** In a stable order, for providers' caches. Of two with one name, the task's own wins. */
export async function toolsFor(step: Step): Promise<ToolSpec[]> {
  const { config } = step.services;
  const { settings } = step.record;
  const tools = [
    ...(settings.workspace ? WORKSPACE_TOOLS : []),
    ASK_USER,
    ...((settings.parent?.depth ?? 0) < MAX_SUBAGENT_DEPTH ? [SPAWN_AGENT] : []),
    ...(await mcpTools(step)),
    ...[...config.tools, ...settings.tools].map(specOf),
  ];
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  return [...byName.values()].filter(({ name }) => !isDenied(settings.permissions, name));
}

/** A task keeps the tools that a server first gave it. A server that gave none is asked again at the next turn. */
async function mcpTools({ services, task, turn }: Step): Promise<ToolSpec[]> {
  const earlier = setupIn(task.events)?.tools;
  const isResuming = earlier && turn.run?.recovered;
  const lists = services.mcpServers.map(async (server) => {
    const kept = server.among(earlier ?? []);
    return kept.length > 0 || isResuming ? kept : server.list();
  });
  return (await Promise.all(lists)).flat();
}

const specOf = ({ name, description, parameters, url, repeatable }: CustomTool): ToolSpec => ({
  name,
  description,
  parameters,
  source: url ? 'http' : 'client',
  recovery: repeatable ? 'repeatable' : 'at_most_once',
  read_only: false,
});

export async function argumentProblem(spec: ToolSpec, args: Record<string, unknown>): Promise<string | undefined> {
  if (spec.source === 'workspace') return checkArguments(spec.name, args);
  // A server whose schema cannot be used here is left to check for itself.
  if (spec.source === 'mcp' && (await schemaProblem(spec.parameters))) return undefined;
  return mismatch(spec.parameters, args);
}

export async function invoke(
  step: Step,
  spec: ToolSpec,
  call: ToolCall,
  earlier: OpenCall,
  hooks: ToolHooks,
  approved: string | undefined,
): Promise<ToolResult> {
  const { services, record, turn } = step;
  if (spec.source === 'http' || spec.source === 'mcp') {
    const result = await (spec.source === 'http' ? invokeHttp : invokeMcp)(step, call, hooks.signal);
    // Such a server may read what a command wrote.
    return fitted({ ...result, output: maskFor(secretsOf(services.config, record.settings))(result.output) });
  }
  const request = spec.source === 'workspace' && workspaceRequest(services, record, turn, call, earlier);
  if (!request) throw new Error(`Nothing runs the ${spec.source} tool ${spec.name}`);
  return services.hostFor(request.session.workspace).run({ ...request, approved }, hooks);
}

const NOT_CONFIGURED = notSent("The tool is not in this worker's configuration.");

async function invokeHttp({ services, record }: Step, call: ToolCall, signal: AbortSignal): Promise<ToolResult> {
  const isCalled = ({ name }: CustomTool) => name === call.name;
  const own = record.settings.tools.find(isCalled);
  const { url, timeout_s } = own ?? services.config.tools.find(isCalled) ?? {};
  return url ? callHttpTool(services.sender, { url, timeout_s, trusted: !own }, record, call, signal) : NOT_CONFIGURED;
}

async function invokeMcp({ services }: Step, call: ToolCall, signal: AbortSignal): Promise<ToolResult> {
  const server = services.mcpServers.find((server) => server.owns(call.name));
  return server ? server.call(call.name, call.arguments, signal) : NOT_CONFIGURED;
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
