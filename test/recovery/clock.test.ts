import { expect, test } from 'vitest';
import { countTime, restartClock } from '../../src/domain/clock.ts';
import { apply, initialState } from '../../src/domain/task-state.ts';

const MINUTE = 60_000;

test('five minutes of work, one down and four of work make nine', () => {
  const state = initialState();
  apply(state, { type: 'turn.started', turn: 'turn', input: [] });
  apply(state, { type: 'run.started', turn: 'turn', run: 1, ticket: { id: 'ticket', at: 0 } });
  restartClock(state, 0);
  countTime(state, 5 * MINUTE, 6 * MINUTE);
  restartClock(state, 6 * MINUTE);
  countTime(state, 10 * MINUTE, 10 * MINUTE);
  expect([state.elapsed_ms, state.turn.elapsed_ms]).toEqual([9 * MINUTE, 9 * MINUTE]);
});
