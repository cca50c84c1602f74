// Work that usually takes a moment is first tried as a local activity, which saves a trip to Temporal's server.
import type { QuickTrace } from '../domain/steps.ts';
import type { Step } from './step.ts';

/** A local activity holds up its workflow's signals, so it gets only this long. */
export const QUICK_BUDGET_MS = 250;

export async function traced<T>(step: Step, call: string | undefined, work: () => Promise<T>) {
  const started_at = Date.now();
  const result = await work();
  const trace: QuickTrace = { step: call, worker: step.services.workerId, started_at, ended_at: Date.now() };
  return { ...result, trace };
}
