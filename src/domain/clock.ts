// Elapsed time counts only while a worker is known to be at work, so that downtime is left out.
import { addTime, awaitsSubagents, type TaskState, type TurnState } from './task-state.ts';

/** How often a worker marks the tasks that it is running as alive. */
export const PULSE_MS = 1000;

/** Time worked since the clock was last read, given the task's last sign of life. */
export function uncountedMs(turn: TurnState | undefined, aliveAt: number, now: number): number {
  if (turn?.clock_at === undefined) return 0;
  // No step is running while the turn waits for a provider, but the wait is part of the work.
  const busyUntil = Math.max(aliveAt, turn.failures?.retry_at ?? 0);
  return Math.max(0, Math.min(now, busyUntil) - turn.clock_at);
}

export function countTime(state: TaskState, aliveAt: number, now: number): void {
  addTime(state, uncountedMs(state.turn, aliveAt, now));
}

/** It stands still for people, and for subagents, which keep time themselves and report it. */
export function restartClock({ turn }: TaskState, now: number): void {
  if (turn) turn.clock_at = turn.run && turn.decisions.length === 0 && !awaitsSubagents(turn) ? now : undefined;
}
