// A subagent is a task of its own, named by the step key of the call that spawned it. It signals its
// parent whenever it needs a person or ends, and the parent then looks at it again.
import { limitsOf, msLeft, spentLimit } from '../domain/budget.ts';
import { headline } from '../domain/content.ts';
import { labelsOf, type WorkflowLabels } from '../domain/errands.ts';
import { type Problem, Refusal } from '../domain/errors.ts';
import type { NewEvent, ToolCall } from '../domain/events.ts';
import { newId } from '../domain/ids.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { TaskSettings } from '../domain/task-settings.ts';
import type { TurnState } from '../domain/task-state.ts';
import type { ToolResult } from '../domain/tools.ts';
import { tokensOf } from '../domain/usage.ts';
import { throughOutages } from '../store/database.ts';
import { acceptCancel } from '../store/inbox.ts';
import { append } from '../store/journal.ts';
import { findTask, insertTask, lockTask } from '../store/tasks.ts';
import { SpawnArguments } from '../tools/spawn-agent.ts';
import { completion, fitted } from './completion.ts';
import type { Services } from './services.ts';
import type { Step } from './step.ts';

/** Starts the subagent or catches up with it. Undefined once the call has its result. */
export async function attendSubagent(
  step: Step,
  call: ToolCall,
): Promise<({ id: string } & WorkflowLabels) | undefined> {
  const { pool } = step.services.database;
  const openIn = (turn: TurnState) => turn.calls.find((open) => open.step === call.step);
  if (!openIn(step.turn)?.subagent) await throughOutages(step.signal, () => spawn(step, call));

  let child: TaskRecord | undefined;
  await step.write(async (turn) => {
    if (!openIn(turn)?.subagent || turn.ending) return undefined;
    child = await findTask(pool, call.step);
    const result = resultOf(child);
    const news = result ? completion(call.step, fitted(result)).events : mirrorDecisions(turn, call.step, child);
    const events = [...(child ? spending(turn, child) : []), ...news];
    return events.length > 0 ? { events } : undefined;
  });
  return child && openIn(step.turn) && { id: child.id, ...labelsOf(child) };
}

/** The child and its parent's record of it are one commit, so that it is made exactly once. */
async function spawn({ services, run, task }: Step, call: ToolCall): Promise<void> {
  const { task: text, instructions } = SpawnArguments.parse(call.arguments);
  const writes = await services.database.transaction(async (db) => {
    const parent = await lockTask(db, { id: run.task });
    const { epoch, turn } = parent.state;
    const open = turn?.calls.find(({ step }) => step === call.step);
    if (epoch !== run.epoch || turn?.ending || !open || open.subagent) return [];
    const settings = inherited(parent, call.step, text, instructions);
    const child = await insertTask(db, { id: call.step, owner: parent.owner ?? undefined }, settings);
    const request: NewEvent = { type: 'turn.started', turn: newId('turn'), input: [{ type: 'text', text }] };
    const started: NewEvent = { type: 'tool.started', step: call.step, worker: services.workerId, subagent: child.id };
    return [
      await append(db, child, { events: [request] }),
      await append(db, parent, { events: [started] }, services.workerId),
    ];
  });
  writes.forEach(services.onWritten);
  await task.refresh();
}

function inherited(parent: TaskRecord, step: string, text: string, instructions?: string): TaskSettings {
  const { id, settings, state } = parent;
  const limits = limitsOf(parent);
  const { model, workspace, tools, env, secrets, metadata } = settings;
  return {
    uid: newId('uid'),
    title: headline(text),
    model,
    instructions: [settings.instructions, instructions].filter(Boolean).join('\n\n') || undefined,
    workspace: workspace && { ...workspace, own: false },
    permissions: { ...settings.permissions, ...state.remembered },
    limits: { ...limits, seconds: limits.seconds && Math.max(1, Math.ceil(msLeft(parent))) / 1000 },
    tools,
    env,
    secrets,
    metadata,
    parent: { id, step, depth: (settings.parent?.depth ?? 0) + 1 },
    ancestors: [...(settings.ancestors ?? []), settings.uid],
  };
}

function resultOf(child: TaskRecord | undefined): ToolResult | undefined {
  const turn = child?.state.turn;
  if (!turn) return { status: 'error', output: 'The subagent was removed before it had answered.' };
  if (!turn.ended || !turn.ending) return undefined;
  const { outcome, output = '' } = turn.ending;
  if (outcome.phase === 'FAILED') return { status: 'error', output: `The subagent failed: ${outcome.error.message}` };
  return outcome.phase === 'COMPLETED'
    ? { status: 'ok', output }
    : { status: 'cancelled', output: 'The subagent was cancelled.' };
}

/** Whoever watches the parent sees what its subagents are waiting for, and can answer there. */
function mirrorDecisions(turn: TurnState, step: string, child: TaskRecord | undefined): NewEvent[] {
  const asked = child?.state.turn?.decisions ?? [];
  const shown = turn.decisions.filter((decision) => decision.step === step);
  const missingFrom = (others: { id: string }[]) => (decision: { id: string }) =>
    !others.some(({ id }) => id === decision.id);
  return [
    ...shown.filter(missingFrom(asked)).map(({ id }): NewEvent => ({ type: 'decision.resolved', id, step })),
    ...asked
      .filter(missingFrom(shown))
      .map((decision): NewEvent => ({ type: 'decision.requested', decision: { ...decision, step, subagent: step } })),
  ];
}

/** Totals, not increments, so that reporting twice charges once. */
function spending(parentTurn: TurnState | undefined, { id, state }: TaskRecord): NewEvent[] {
  const known = parentTurn?.calls.find(({ step }) => step === id)?.subagent;
  const rounds = state.turn?.rounds ?? 0;
  const { usage, elapsed_ms } = state;
  const isNews =
    known && (rounds > known.rounds || elapsed_ms > known.elapsed_ms || tokensOf(usage) > tokensOf(known.usage));
  return isNews ? [{ type: 'subagent.spent', step: id, rounds, usage, elapsed_ms }] : [];
}

/** Passes what a subagent has spent up to every task above it, and gives the first limit that this uses up. */
export async function chargeAncestors(services: Services, child: TaskRecord): Promise<Problem | undefined> {
  if (!child.settings.parent) return undefined;
  const parent = await services.tasks.open(child.settings.parent.id);
  await parent.write(({ state }) => {
    const events = spending(state.turn, child);
    return events.length > 0 ? { events } : undefined;
  }, 'outsider');
  const isAwaited = parent.record.state.turn?.calls.some(({ step }) => step === child.id);
  return isAwaited ? (spentLimit(parent.record) ?? chargeAncestors(services, parent.record)) : undefined;
}

/** For a parent that is ending: cancels the child, unless it has a result to keep. */
export async function abandonSubagent(services: Services, id: string): Promise<ToolResult> {
  try {
    services.onWritten(
      await services.database.transaction(async (db) => acceptCancel(db, await lockTask(db, { id }), newId('cancel'))),
    );
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  const child = await findTask(services.database.pool, id);
  if (child) await chargeAncestors(services, child);
  return fitted(resultOf(child) ?? { status: 'cancelled', output: 'The subagent was cancelled with this turn.' });
}
