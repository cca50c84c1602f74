// How each activity is scheduled: its timeouts, its retry policy, and what the Web UI says of it.
import {
  ActivityFailure,
  type ActivityOptions,
  type LocalActivityOptions,
  proxyActivities,
  proxyLocalActivities,
  TemporalFailure,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.ts';
import type { SignalName } from '../domain/errands.ts';
import { STAGE_PATIENCE_MS } from '../domain/limits.ts';
import { FAILURE, type Loss, type PlannedCall, type Run, type RunRef, type Stage } from '../domain/steps.ts';

/** Steps bound their own time. The heartbeat is the backstop for a frozen worker or a lost host. */
const WATCHED = {
  startToCloseTimeout: '30 days',
  heartbeatTimeout: '5s',
  cancellationType: 'TRY_CANCEL',
} satisfies ActivityOptions;

/** One attempt, so that the workflow sees a loss and starts a new run. */
const ONCE = { maximumAttempts: 1 };
const UNTIL_DONE = { initialInterval: '50ms', maximumInterval: '1s' } satisfies ActivityOptions['retry'];

const PATIENT = {
  ...WATCHED,
  startToCloseTimeout: STAGE_PATIENCE_MS,
  scheduleToCloseTimeout: STAGE_PATIENCE_MS,
  retry: {
    initialInterval: '1s',
    backoffCoefficient: 1,
    maximumInterval: '1s',
    nonRetryableErrorTypes: [FAILURE.workerLost],
  },
} satisfies ActivityOptions;

const once = (summary: string) => proxyActivities<Activities>({ ...WATCHED, retry: ONCE, summary });

const local = (summary: string, retry: LocalActivityOptions['retry']) =>
  proxyLocalActivities<Activities>({ startToCloseTimeout: '30s', retry, summary });

const STAGE_SUMMARIES = {
  resolveWorkspace: 'Resolve the workspace',
  loadConfiguration: 'Load the model, tools and AGENTS.md',
};

export const tryStage = (name: Stage, run: Run) => local(STAGE_SUMMARIES[name], ONCE).tryStage(run, name);

export function runStage(name: Stage, run: Run, how: 'patiently' | 'for the last time') {
  const summary = STAGE_SUMMARIES[name];
  if (how === 'patiently') return proxyActivities<Activities>({ ...PATIENT, summary })[name](run, false);
  return once(summary)[name](run, true);
}

export const beginRun = (loss: Loss | undefined) =>
  local('Find the next turn or run', UNTIL_DONE).beginRun(
    workflowInfo().workflowId,
    { id: uuid4(), at: Date.now() },
    loss,
  );

export const callModel = (run: Run) => once('Call the model').callModel(run);
export const compactContext = (run: Run) => once('Summarise the older context').compactContext(run);
export const tryTool = (run: Run, call: PlannedCall) => local(call.summary, ONCE).tryTool(run, call.step);
export const runTool = (run: Run, call: PlannedCall) => once(call.summary).runTool(run, call.step);

export const endTurn = (last: RunRef) =>
  proxyActivities<Activities>({ ...WATCHED, retry: UNTIL_DONE, summary: 'Clean up and end the turn' }).endTurn(last);

export const acceptSignal = (name: SignalName, payload: unknown, fallbackId: string) =>
  local(`Accept a ${name} signal`, UNTIL_DONE).acceptSignal(workflowInfo().workflowId, name, payload, fallbackId);

/** What the activity itself threw, also from under a timeout that ended its retries. */
export function failureOf(error: unknown) {
  // The failure as Temporal sent it: the SDK's own TimeoutFailure leaves out its cause.
  let failure = error instanceof TemporalFailure ? error.failure : undefined;
  while (failure?.cause && !failure.applicationFailureInfo) failure = failure.cause;
  return failure?.applicationFailureInfo && { type: failure.applicationFailureInfo.type, message: failure.message };
}

/** Anything but a failed step is thrown on: continue-as-new, or a bug. */
export function lossFrom(error: unknown): Loss {
  if (!(error instanceof TemporalFailure)) throw error;
  const failure = failureOf(error);
  const reason =
    failure?.message ?? (error instanceof ActivityFailure ? 'The worker stopped answering.' : error.message);
  return { reason, graceful: failure?.type === FAILURE.handedOver };
}
