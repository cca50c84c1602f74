import type { ToolCall } from '../domain/events.ts';
import type { CallProgress, Receipt, Run } from '../domain/steps.ts';
import type { OpenCall } from '../domain/task-state.ts';
import type { ToolHooks, ToolResult, ToolSpec } from '../domain/tools.ts';
import { readDeltas } from '../store/deltas.ts';
import type { Change } from '../store/journal.ts';
import { admit, lastDecision } from './admission.ts';
import { completion, OUTCOME_UNKNOWN } from './completion.ts';
import { callIn } from './position.ts';
import { QUICK_BUDGET_MS, traced } from './quick.ts';
import { type Step, StepLost, TurnEnding } from './step.ts';
import type { StepRunner } from './step-runner.ts';
import { attendSubagent } from './subagents.ts';
import { invoke } from './toolbox.ts';

const ENDING: CallProgress = { status: 'ending' };

export function runTool(steps: StepRunner, run: Run, key: string): Promise<CallProgress & Receipt> {
  return steps.run<CallProgress>(run, ENDING, (step) => advanceCall(step, key));
}

export function tryTool(steps: StepRunner, run: Run, key: string): Promise<CallProgress & Receipt> {
  return steps.run<CallProgress>(run, ENDING, (step) =>
    traced(step, key, () => advanceCall(step, key, QUICK_BUDGET_MS)),
  );
}

const openCall = (step: Step, key: string): OpenCall | undefined => step.turn.calls.find((call) => call.step === key);

/** Takes a call as far as it can go: to its result, or to something that it must wait for. */
async function advanceCall(step: Step, key: string, budgetMs?: number): Promise<CallProgress> {
  const move = await step.write(() => nextMove(step, key, budgetMs !== undefined));
  if (move?.claimed) {
    const finishing = execute(step, move.claimed, budgetMs).then(async (result) => {
      if (result) await step.write(() => openCall(step, key) && completion(key, result));
      return result;
    });
    if (move.claimed.spec.recovery === 'at_most_once') step.unrepeatable = finishing;
    if (!(await finishing)) return { status: 'slow' };
  }
  if (step.turn.ending) return ENDING;
  const open = openCall(step, key);
  if (!open) return { status: 'done' };

  const decision = step.turn.decisions.find((pending) => pending.step === key && !pending.subagent);
  if (decision)
    return { status: 'waiting', ms: decision.expires_at ? Date.parse(decision.expires_at) - Date.now() : undefined };
  const subagent = await attendSubagent(step, callIn(step.task.events, key));
  return subagent ? { status: 'waiting', subagent } : { status: 'done' };
}

interface Claim {
  call: ToolCall;
  spec: ToolSpec;
  /** As the call stood before this claim. */
  earlier: OpenCall;
}

async function nextMove(
  step: Step,
  key: string,
  isQuickTry: boolean,
): Promise<(Change & { claimed?: Claim }) | undefined> {
  const earlier = openCall(step, key);
  if (!earlier || earlier.subagent || step.turn.ending) return undefined;
  // Temporal runs a local activity again without a word when its worker dies. That is a recovery like any other.
  if (isQuickTry && earlier.started_in === step.run.epoch) throw new StepLost('The worker stopped during a tool call.');

  const call = callIn(step.task.events, key);
  const admission = await admit(step, call, earlier);
  if (!('spec' in admission)) return admission.change;
  const { spec } = admission;
  if (spec.source === 'subagent') return undefined;
  // After a reset the first attempt is still streaming the command's output, until a new run fences it off.
  if (spec.recovery === 'attachable' && earlier.started_in === step.run.epoch)
    throw new StepLost('The workflow was reset during a command.');
  if (earlier.started_in !== undefined && spec.recovery === 'at_most_once') return completion(key, OUTCOME_UNKNOWN);
  return {
    events: [{ type: 'tool.started', step: key, worker: step.services.workerId }],
    claimed: { call, spec, earlier },
  };
}

/** Undefined if the budget ran out first. */
async function execute(step: Step, { call, spec, earlier }: Claim, budgetMs?: number): Promise<ToolResult | undefined> {
  const budget = new AbortController();
  const timer = budgetMs === undefined ? undefined : setTimeout(() => budget.abort(), budgetMs);
  try {
    const hooks: ToolHooks = {
      signal: AbortSignal.any([step.signal, budget.signal]),
      output: await liveOutput(step, earlier),
      recordIntent: (intent) => recordIntent(step, earlier, intent),
    };
    return await invoke(step, spec, call, earlier, hooks, lastDecision(step.task.events, call.step)?.reason);
  } catch (error) {
    if (budget.signal.aborted && !step.signal.aborted) return undefined;
    throw error;
  } finally {
    clearTimeout(timer);
    await step.services.deltas.close(call.step);
  }
}

/** A call that is taken up again gives its output from the start; what was streamed before is skipped. */
async function liveOutput(step: Step, earlier: OpenCall): Promise<ToolHooks['output']> {
  const isFirstAttempt = earlier.started_in === undefined;
  const streamed = isFirstAttempt ? [] : await readDeltas(step.services.database.pool, step.record.key, earlier.step);
  let toSkip = streamed.reduce((chars, { text }) => chars + text.length, 0);
  return (output) => {
    const text = output.slice(toSkip);
    toSkip = Math.max(0, toSkip - output.length);
    if (text) step.stream({ type: 'tool.delta', step: earlier.step, turn: step.run.turn, text });
  };
}

const recordIntent = async (step: Step, earlier: OpenCall, intent: NonNullable<OpenCall['intent']>): Promise<void> => {
  await step.write((turn) => {
    if (turn.ending) throw new TurnEnding();
    const open = openCall(step, earlier.step);
    if (open?.intent?.temp === intent.temp) return undefined;
    if (!open || open.intent?.temp !== earlier.intent?.temp)
      throw new StepLost('Another attempt has taken over the call.');
    return { events: [{ type: 'tool.prepared', step: earlier.step, intent }] };
  });
};
