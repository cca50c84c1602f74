// What stands between a call and its running: it must be well made, permitted, and past any decision.
import { DECISION_PREFIX, resultOfAnswer } from '../domain/answers.ts';
import { limitsOf } from '../domain/budget.ts';
import type { JournalEvent, ToolCall } from '../domain/events.ts';
import { newId } from '../domain/ids.ts';
import { isDenied, judge } from '../domain/permissions.ts';
import { mayHaveBegun, type OpenCall } from '../domain/task-state.ts';
import type { Sandboxing, ToolResult, ToolSpec } from '../domain/tools.ts';
import type { Decision } from '../domain/views.ts';
import type { Change } from '../store/journal.ts';
import { completion, fitted, OUTCOME_UNKNOWN } from './completion.ts';
import { setupIn, specIn } from './position.ts';
import type { Step } from './step.ts';
import { argumentProblem } from './toolbox.ts';

/** Either the call may run as this tool, or this is the change to make instead. None means that it waits. */
type Admission = { spec: ToolSpec } | { change?: Change };

export async function admit(step: Step, call: ToolCall, open: OpenCall): Promise<Admission> {
  const { events } = step.task;
  const spec = specIn(events, call.name);
  if (mayHaveBegun(open)) return spec ? { spec } : { change: completion(call.step, OUTCOME_UNKNOWN) };

  const pending = step.turn.decisions.find((decision) => decision.step === call.step);
  if (pending) return { change: expiry(pending) };
  const decided = lastDecision(events, call.step);
  if (decided?.result) return { change: completion(call.step, decided.result) };

  const { settings, state } = step.record;
  const permissions = { ...settings.permissions, ...state.remembered };
  if (!spec) return { change: unknownTool(call, events, isDenied(settings.permissions, call.name)) };
  const problem = call.malformed ?? (await argumentProblem(spec, call.arguments));
  if (problem) return { change: invalid(call, `The arguments are not valid: ${problem}`) };

  const verdict = decided ? undefined : judge(spec, call.arguments, permissions, await sandboxOf(step));
  if (verdict?.permission === 'deny') return { change: denied(call, verdict.reason) };
  if (verdict?.permission === 'ask') {
    return {
      change: request(step, call, { kind: 'approval', reason: verdict.reason, permissions: verdict.permissions }),
    };
  }
  if (spec.source === 'question') return { change: request(step, call, { kind: 'question' }) };
  if (spec.source === 'client') return { change: request(step, call, { kind: 'client_tool' }) };
  return { spec };
}

async function sandboxOf({ services, record, task }: Step): Promise<Sandboxing | undefined> {
  const { workspace } = record.settings;
  return (workspace && (await services.hostFor(workspace).sandboxNow?.(workspace))) ?? setupIn(task.events)?.sandbox;
}

/** The call's latest decision, if it is resolved. Without a `result` it was an approval, and granted. */
export function lastDecision(
  events: JournalEvent[],
  step: string,
): { result?: ToolResult; reason?: string } | undefined {
  const round = events.slice(events.findLastIndex(({ type }) => type === 'model.completed'));
  const requests = round.filter((event) => event.type === 'decision.requested').map(({ decision }) => decision);
  const decision = requests.findLast((asked) => asked.step === step && !asked.subagent);
  const resolved = round.filter((event) => event.type === 'decision.resolved').find(({ id }) => id === decision?.id);
  if (!decision || !resolved) return undefined;
  const result = resultOfAnswer(decision, resolved.answer);
  return { result: result && fitted(result), reason: decision.reason };
}

function request(step: Step, call: ToolCall, details: Pick<Decision, 'kind' | 'reason' | 'permissions'>): Change {
  const seconds = limitsOf(step.record).decision_seconds;
  const decision: Decision = {
    id: newId(DECISION_PREFIX),
    ...details,
    step: call.step,
    tool_call_id: call.id,
    name: call.name,
    arguments: call.arguments,
    expires_at: seconds ? new Date(Date.now() + seconds * 1000).toISOString() : undefined,
  };
  return { events: [{ type: 'decision.requested', decision }] };
}

function expiry(decision: Decision): Change | undefined {
  const { id, step, expires_at } = decision;
  const result = expires_at && Date.parse(expires_at) <= Date.now() && resultOfAnswer(decision, undefined);
  return result ? { events: [{ type: 'decision.resolved', id, step }, ...completion(step, result).events] } : undefined;
}

function unknownTool(call: ToolCall, events: JournalEvent[], hidden: boolean): Change {
  if (hidden)
    return completion(call.step, { status: 'denied', output: `Not run: ${call.name} is denied for this task.` }, true);
  const names = setupIn(events)?.tools.map(({ name }) => name) ?? [];
  return invalid(call, `There is no tool named "${call.name}". The tools are: ${names.join(', ') || 'none'}.`);
}

const invalid = (call: ToolCall, why: string): Change =>
  completion(call.step, fitted({ status: 'error', output: `Not run. ${why}` }), true);

const denied = (call: ToolCall, why: string): Change =>
  completion(call.step, { status: 'denied', output: `Not run. ${why}` });
