import type { Permission, Permissions } from './requests.ts';
import type { Sandboxing, ToolSpec } from './tools.ts';

export type Verdict =
  | { permission: 'allow' }
  | { permission: 'deny'; reason: string }
  /** `permissions` are what `remember` would settle. */
  | { permission: 'ask'; reason: string; permissions: string[] };

const STRICTNESS: Record<Permission, number> = { allow: 0, ask: 1, deny: 2 };

/** A task's own choices win, and its `*` also tightens any default that is laxer. */
export function withDefaults(defaults: Permissions, own: Permissions = {}): Permissions {
  const floor = STRICTNESS[own['*'] ?? 'allow'];
  const kept = Object.entries(defaults).filter(([, permission]) => STRICTNESS[permission] >= floor);
  return { ...Object.fromEntries(kept), ...own };
}

const lookUp = (permissions: Permissions, name: string): Permission | undefined =>
  Object.hasOwn(permissions, name) ? permissions[name] : permissions['*'];

export const isDenied = (permissions: Permissions, name: string): boolean => lookUp(permissions, name) === 'deny';

export function judge(
  tool: ToolSpec,
  args: Record<string, unknown>,
  permissions: Permissions,
  sandbox: Sandboxing | undefined,
): Verdict {
  const isCommand = tool.source === 'workspace' && tool.name === 'shell';
  const usesNetwork = isCommand && args.network === true;
  const needs = [
    { name: tool.name, what: `The ${tool.name} tool`, permission: lookUp(permissions, tool.name) ?? defaultFor(tool) },
  ];
  if (usesNetwork) {
    needs.push({ name: 'network', what: 'Network access', permission: lookUp(permissions, 'network') ?? 'ask' });
  }

  const denied = needs.find(({ permission }) => permission === 'deny');
  if (denied) return { permission: 'deny', reason: `${denied.what} is denied for this task.` };

  // A question already waits for a person; approving it first would ask them twice.
  const asked = needs.filter(({ permission }) => permission === 'ask' && tool.source !== 'question');
  const exposure = isCommand && sandbox ? exposureOf(sandbox, usesNetwork) : [];
  const reasons = [...asked.map(({ what }) => `${what} needs approval.`), ...exposure];
  if (reasons.length === 0) return { permission: 'allow' };
  return { permission: 'ask', reason: reasons.join(' '), permissions: asked.map(({ name }) => name) };
}

const defaultFor = (tool: ToolSpec): Permission => (tool.source === 'mcp' && !tool.read_only ? 'ask' : 'allow');

/** No permission covers a command that cannot be isolated: each one is put to a person. */
export function exposureOf(sandbox: Sandboxing, usesNetwork: boolean): string[] {
  if (sandbox.mode === 'none') return [`This command would run without a sandbox: ${sandbox.reason}`];
  if (sandbox.mode === 'isolated' && usesNetwork && sandbox.network_problem) {
    return [`This command could reach the host's own ports: ${sandbox.network_problem}`];
  }
  return [];
}
