import { hash } from 'node:crypto';

/** What every provider accepts as a tool's name. */
const MAX_NAME_CHARS = 64;
const UNSAFE = /[^\w-]/g;

export const prefixOf = (server: string): string => `mcp__${server}__`;

/** A name that has to be changed ends in a hash of the original, which keeps it apart from its neighbours. */
export function exposedName(server: string, tool: string): string {
  const name = prefixOf(server) + tool;
  const safe = name.replace(UNSAFE, '_');
  if (safe === name && name.length <= MAX_NAME_CHARS) return name;
  const suffix = `_${hash('sha256', tool).slice(0, 8)}`;
  return safe.slice(0, MAX_NAME_CHARS - suffix.length) + suffix;
}
