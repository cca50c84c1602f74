import { PULSE_MS, uncountedMs } from './clock.ts';
import type { Problem } from './errors.ts';
import { DEFAULT_ROUNDS } from './limits.ts';
import type { Limits } from './requests.ts';
import type { TaskRecord } from './task-record.ts';
import { tokensOf } from './usage.ts';

export const limitsOf = ({ settings, state }: TaskRecord): Limits => ({
  rounds: DEFAULT_ROUNDS,
  ...settings.limits,
  ...state.turn?.limits,
});

/** A pulse may be a little late without the time since the last one being downtime. */
export const presumedAliveAt = (task: TaskRecord): number => task.alive_at + 2 * PULSE_MS;

/** Infinity when the turn has no limit on time. */
export function msLeft(task: TaskRecord): number {
  const { turn } = task.state;
  const elapsedMs = (turn?.elapsed_ms ?? 0) + uncountedMs(turn, presumedAliveAt(task), Date.now());
  return (limitsOf(task).seconds ?? Number.POSITIVE_INFINITY) * 1000 - elapsedMs;
}

export const outOfTime = (task: TaskRecord): Problem => limitReached('seconds', limitsOf(task));

/** The limit that forbids another model call, if any. */
export function spentLimit(task: TaskRecord): Problem | undefined {
  const { turn } = task.state;
  if (!turn) return undefined;
  const limits = limitsOf(task);
  const spent = { rounds: turn.rounds, tokens: tokensOf(turn.usage), cost_usd: turn.usage.cost_usd ?? 0 };
  const name = (['rounds', 'tokens', 'cost_usd'] as const).find(
    (name) => spent[name] >= (limits[name] ?? Number.POSITIVE_INFINITY),
  );
  return name && limitReached(name, limits);
}

const limitReached = (name: keyof Limits, limits: Limits): Problem => ({
  code: `limit_${name}`,
  message: `The turn reached its limit on ${name} (${limits[name]}). To go on, retry it with a higher limits.${name}.`,
});
