// Where a task stands: all that deciding its next event needs, and none of its content.
// The state is stored beside the journal, by the statement that appends the events it follows from.
import type { Problem } from './errors.ts';
import type { NewEvent, Outcome, RunTicket, Spending } from './events.ts';
import { isActive, type Phase } from './phases.ts';
import type { Limits, Permissions } from './requests.ts';
import type { FileIntent } from './tools.ts';
import { addUsage, NO_USAGE, subtractUsage } from './usage.ts';
import type { Decision, Usage } from './views.ts';

export interface TaskState {
  /** Goes up whenever a run begins or is over. Only the run that holds the current one may write. */
  epoch: number;
  turn?: TurnState;
  queue: { id: string; ahead?: true }[];
  /** What people chose to `remember`. */
  remembered: Permissions;
  /** The model's context starts at this seq. */
  context_from: number;
  /** Tells a cached journal that events were taken out of it. */
  rewinds: number;
  usage: Usage;
  recoveries: number;
  elapsed_ms: number;
}

export interface TurnState {
  id: string;
  retries: number;
  runs: number;
  /** `down_since` is the last sign of life before a recovery. */
  run?: { ticket: RunTicket; ready: boolean; recovered: boolean; down_since?: string };
  /** Crashes since the last committed step. */
  crashes: number;
  /** Model steps committed; the next one's key follows from it. */
  replies: number;
  /** The model call in flight. */
  streaming?: string;
  /** Failed attempts at the next model step. */
  failures?: { count: number; last: Problem; retry_at?: number; overflowed?: boolean };
  calls: OpenCall[];
  decisions: Decision[];
  steers: string[];
  /** Background jobs whose end the model has not seen. */
  jobs: string[];
  invalid_rounds: number;
  repairs: number;
  /** Limits raised by a retry. */
  limits: Limits;
  /** Subagents' rounds and usage included. */
  rounds: number;
  usage: Usage;
  elapsed_ms: number;
  /** How much of `elapsed_ms` the subagents now running account for: as much as the slowest of them. */
  delegated_ms?: number;
  /** `elapsed_ms` is counted up to this time. Absent while the clock stands still. */
  clock_at?: number;
  ending?: { outcome: Outcome; output?: string; output_json?: unknown };
  ended?: true;
}

/** A call that has no result yet. */
export interface OpenCall {
  step: string;
  name: string;
  concurrent: boolean;
  head_start?: true;
  /** The epoch of the last run that started it. */
  started_in?: number;
  intent?: FileIntent;
  subagent?: { id: string } & Spending;
}

export const initialState = (): TaskState => ({
  epoch: 0,
  queue: [],
  remembered: {},
  context_from: 0,
  rewinds: 0,
  usage: NO_USAGE,
  recoveries: 0,
  elapsed_ms: 0,
});

const isResuming = ({ run }: TurnState): boolean => run?.recovered === true && !run.ready;

export function phaseOf({ turn }: TaskState): Phase {
  if (!turn) return 'IDLE';
  if (turn.ending && turn.ended) return turn.ending.outcome.phase;
  if (turn.ending?.outcome.phase === 'CANCELLED') return 'CANCELLING';
  if (!turn.run) return 'QUEUED';
  if (isResuming(turn)) return 'RESUMING';
  if (turn.decisions.some(({ kind }) => kind === 'approval')) return 'WAITING_APPROVAL';
  return turn.decisions.length > 0 ? 'WAITING_USER' : 'RUNNING';
}

export const activeTurn = (state: TaskState): TurnState | undefined =>
  isActive(phaseOf(state)) ? state.turn : undefined;

/** It has ended, or it is a person's move. */
export const isAtRest = (state: TaskState): boolean => activeTurn(state)?.decisions.length !== 0;

export const mayHaveBegun = (call: OpenCall): boolean => call.started_in !== undefined || call.head_start === true;

export const awaitsSubagents = (turn: TurnState): boolean => turn.calls.some(({ subagent }) => subagent);

export const nextModelStep = (turn: TurnState): string => `${turn.id}-${turn.replies + 1}`;

/** Changes `state` in place. */
export function apply(state: TaskState, event: NewEvent & { turn: string }): void {
  switch (event.type) {
    case 'turn.started': {
      // Steers that came too late for the last turn join this one, ahead of any that are sent to it.
      const waiting = state.queue.filter(({ id }) => id !== event.message);
      state.turn = { ...newTurn(event.turn), steers: waiting.filter(({ ahead }) => ahead).map(({ id }) => id) };
      state.queue = waiting.filter(({ ahead }) => !ahead);
      break;
    }
    case 'message.queued':
      state.queue.push({ id: event.id, ahead: event.ahead });
      break;
    case 'message.withdrawn':
      state.queue = state.queue.filter(({ id }) => id !== event.id);
      break;
    case 'turns.dropped':
      state.queue = [];
      state.rewinds++;
      state.epoch++;
      break;
    default:
      if (!state.turn) return;
      if ('usage' in event && event.type !== 'subagent.spent') spend(state, state.turn, event.usage);
      applyToTurn(state, state.turn, event);
      applyToModelStep(state, state.turn, event);
      applyToCalls(state, state.turn, event);
  }
}

const newTurn = (id: string): TurnState => ({
  id,
  retries: 0,
  runs: 0,
  crashes: 0,
  replies: 0,
  calls: [],
  decisions: [],
  steers: [],
  jobs: [],
  invalid_rounds: 0,
  repairs: 0,
  limits: {},
  rounds: 0,
  usage: NO_USAGE,
  elapsed_ms: 0,
});

function applyToTurn(state: TaskState, turn: TurnState, event: NewEvent): void {
  switch (event.type) {
    case 'run.started': {
      const recovered = event.recovery !== undefined;
      state.epoch++;
      turn.runs = event.run;
      const down_since = isResuming(turn) ? turn.run?.down_since : event.recovery?.since;
      turn.run = { ticket: event.ticket, ready: false, recovered, down_since };
      turn.streaming = undefined;
      if (recovered) state.recoveries++;
      if (event.recovery?.counted) turn.crashes++;
      break;
    }
    case 'run.ready':
      if (turn.run) turn.run.ready = true;
      break;
    case 'steer.accepted':
      turn.steers.push(event.id);
      break;
    case 'steer.applied':
      turn.steers = turn.steers.filter((id) => id !== event.id);
      break;
    case 'turn.ending':
      turn.ending = { outcome: event.outcome, output: event.output, output_json: event.output_json };
      turn.decisions = [];
      break;
    case 'turn.ended':
      state.epoch++;
      turn.run = undefined;
      turn.ended = true;
      break;
    case 'turn.retried': {
      const { id, retries, runs, replies, rounds, usage, elapsed_ms } = turn;
      const limits = { ...turn.limits, ...event.limits };
      state.turn = { ...newTurn(id), retries: retries + 1, runs, replies, limits, rounds, usage, elapsed_ms };
      break;
    }
  }
}

function applyToModelStep(state: TaskState, turn: TurnState, event: NewEvent): void {
  switch (event.type) {
    case 'model.started':
      turn.streaming = event.step;
      break;
    case 'model.completed':
      turn.streaming = undefined;
      turn.failures = undefined;
      turn.crashes = 0;
      turn.replies++;
      turn.rounds++;
      turn.calls = event.calls.map(({ step, name, concurrent, head_start }) => ({
        step,
        name,
        concurrent,
        head_start,
      }));
      // Presumed invalid until one of its calls proves sound.
      if (event.calls.length > 0) turn.invalid_rounds++;
      break;
    case 'model.failed':
      turn.streaming = undefined;
      turn.failures = {
        count: (turn.failures?.count ?? 0) + 1,
        last: event.error,
        retry_at: event.retry_at ? Date.parse(event.retry_at) : undefined,
        overflowed: event.overflowed || turn.failures?.overflowed,
      };
      break;
    case 'context.compacted':
      state.context_from = event.keep_from;
      turn.crashes = 0;
      if (turn.failures) turn.failures.overflowed = false;
      break;
    case 'context.noted':
      if (event.about === 'output_schema') turn.repairs++;
      turn.jobs = turn.jobs.filter((id) => id !== event.job);
      break;
  }
}

function applyToCalls(state: TaskState, turn: TurnState, event: NewEvent): void {
  if (event.type === 'decision.requested') turn.decisions.push(event.decision);
  const call = 'step' in event && turn.calls.find(({ step }) => step === event.step);
  if (!call) return;
  switch (event.type) {
    case 'tool.started':
      call.started_in = state.epoch;
      if (event.subagent) call.subagent ??= { id: event.subagent, rounds: 0, usage: NO_USAGE, elapsed_ms: 0 };
      break;
    case 'tool.prepared':
      call.intent = event.intent;
      break;
    case 'tool.completed':
      turn.calls = turn.calls.filter((open) => open !== call);
      turn.decisions = turn.decisions.filter(({ step }) => step !== call.step);
      if (!awaitsSubagents(turn)) turn.delegated_ms = undefined;
      turn.crashes = 0;
      if (!event.invalid) turn.invalid_rounds = 0;
      if (event.job) turn.jobs = turn.jobs.filter((id) => id !== event.job?.id);
      if (event.job && !event.job.ended) turn.jobs.push(event.job.id);
      break;
    case 'decision.resolved': {
      const { answer } = event;
      const permissions = turn.decisions.find(({ id }) => id === event.id)?.permissions ?? [];
      if (answer && 'approve' in answer && answer.remember) {
        for (const name of permissions) state.remembered[name] = answer.approve ? 'allow' : 'deny';
      }
      turn.decisions = turn.decisions.filter(({ id }) => id !== event.id);
      break;
    }
    case 'subagent.spent':
      if (call.subagent) charge(state, turn, call.subagent, event);
      break;
  }
}

function charge(state: TaskState, turn: TurnState, known: Spending, { rounds, usage, elapsed_ms }: Spending): void {
  turn.rounds += rounds - known.rounds;
  spend(state, turn, subtractUsage(usage, known.usage));
  const { delegated_ms = 0 } = turn;
  turn.delegated_ms = Math.max(delegated_ms, elapsed_ms);
  addTime(state, turn.delegated_ms - delegated_ms);
  Object.assign(known, { rounds, usage, elapsed_ms });
}

export function addTime(state: TaskState, ms: number): void {
  state.elapsed_ms += ms;
  if (state.turn) state.turn.elapsed_ms += ms;
}

function spend(state: TaskState, turn: TurnState, usage: Usage = NO_USAGE): void {
  state.usage = addUsage(state.usage, usage);
  turn.usage = addUsage(turn.usage, usage);
}
