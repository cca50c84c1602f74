// Reads from the journal what the workflow should do next.
import { msLeft } from '../domain/budget.ts';
import { headline } from '../domain/content.ts';
import type { JournalEvent, Setup, ToolCall } from '../domain/events.ts';
import type { Next, PlannedCall } from '../domain/steps.ts';
import type { ToolSpec } from '../domain/tools.ts';
import type { Step } from './step.ts';

export function whatNext(step: Step): Next {
  const { ending, calls, failures } = step.turn;
  if (ending) return { next: 'end' };
  if (calls.length > 0)
    return { next: 'tools', calls: calls.map((open) => plan(step, callIn(step.task.events, open.step))) };
  const waitMs = (failures?.retry_at ?? 0) - Date.now();
  if (waitMs > 0) return { next: 'wait', ms: Math.min(waitMs, msLeft(step.record)) };
  return { next: failures?.overflowed ? 'compact' : 'model' };
}

export const setupIn = (events: JournalEvent[]): Setup | undefined =>
  events.findLast((event) => event.type === 'context.configured' || event.type === 'context.compacted')?.setup;

export const specIn = (events: JournalEvent[], name: string): ToolSpec | undefined =>
  setupIn(events)?.tools.find((tool) => tool.name === name);

/** Open calls always belong to the latest reply. */
export function callIn(events: JournalEvent[], key: string): ToolCall {
  const call = events.findLast((event) => event.type === 'model.completed')?.calls.find(({ step }) => step === key);
  if (!call) throw new Error(`Call ${key} is not in the latest reply`);
  return call;
}

/** These only wait for someone else, so they need not wait for each other. */
const DELEGATED: ToolSpec['source'][] = ['client', 'question', 'subagent'];

export const isConcurrent = (spec: ToolSpec | undefined): boolean =>
  spec !== undefined && (spec.read_only || DELEGATED.includes(spec.source));

function plan(step: Step, call: ToolCall): PlannedCall {
  const spec = specIn(step.task.events, call.name);
  const onWorker = spec?.source === 'workspace' && step.record.settings.workspace?.mode === 'server';
  // A worker that dies inside a local activity is missed only after a timeout, so commands never run in one.
  const isFileTool = onWorker && spec.recovery !== 'attachable' && call.name !== 'job';
  const subject = Object.values(call.arguments).find((value) => typeof value === 'string');
  return {
    step: call.step,
    summary: headline(subject ? `${call.name}: ${subject}` : call.name),
    concurrent: call.concurrent,
    quick: !spec || isFileTool || DELEGATED.includes(spec.source),
  };
}
