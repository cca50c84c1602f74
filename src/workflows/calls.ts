// One round's tool calls: reads side by side, changes in order.
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { startChild, workflowInfo } from '@temporalio/workflow';
import type { CallProgress, Next, PlannedCall, Run } from '../domain/steps.ts';
import { runTool, tryTool } from './activities.ts';
import type { Inbox } from './inbox.ts';
import { historyIsLong } from './renewal.ts';
import { TASK_WORKFLOW, WORKFLOW_TASK_TIMEOUT } from './signals.ts';

type Waiting = Extract<CallProgress, { status: 'waiting' }>;

export async function runCalls(inbox: Inbox, run: Run, calls: PlannedCall[]): Promise<Next> {
  const spawned = new Set<string>();
  for (let open of batches(calls)) {
    for (;;) {
      inbox.markRead();
      const progress = await allSettled(open.map((call) => runCall(run, call)));
      if (progress.some(({ status }) => status === 'ending')) return { next: 'end' };
      const waits = progress.filter((call) => call.status === 'waiting');
      open = open.filter((_, index) => progress[index]?.status === 'waiting');
      await allSettled(waits.map((wait) => spawnSubagent(wait, spawned)));
      if (waits.length === 0) break;
      // No activity is running here, so a wait of days holds no worker slot.
      await inbox.wait(soonest(waits));
      // Busy subagents can fill a history inside one round. The model step hands back the calls that are still open.
      if (historyIsLong()) return { next: 'model' };
    }
  }
  return { next: 'model' };
}

/** A quick call is tried as a local activity, which saves a trip to the server, and handed on if it takes a while. */
async function runCall(run: Run, call: PlannedCall): Promise<CallProgress> {
  const progress = call.quick ? await tryTool(run, call) : undefined;
  return progress && progress.status !== 'slow' ? progress : runTool(run, call);
}

function batches(calls: PlannedCall[]): PlannedCall[][] {
  const batches: PlannedCall[][] = [];
  for (const call of calls) {
    const last = batches.at(-1);
    if (call.concurrent && last?.[0]?.concurrent) last.push(call);
    else batches.push([call]);
  }
  return batches;
}

/** A lost call's neighbours finish first, so that their results are kept and a single new run follows. */
async function allSettled<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

function soonest(waits: Waiting[]): number | undefined {
  const times = waits.flatMap(({ ms }) => ms ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** The child signals when it ends, and so may outlive this execution. Its id is a step key: it starts only once. */
async function spawnSubagent({ subagent }: Waiting, spawned: Set<string>): Promise<void> {
  if (!subagent || spawned.has(subagent.id)) return;
  spawned.add(subagent.id);
  await startChild(TASK_WORKFLOW, {
    workflowId: subagent.id,
    workflowIdReusePolicy: 'REJECT_DUPLICATE',
    parentClosePolicy: 'ABANDON',
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    staticSummary: subagent.title,
    memo: { title: subagent.title },
    // A subagent has its parent's owner and model. Temporal's own attributes may not be passed on.
    typedSearchAttributes: workflowInfo()
      .typedSearchAttributes.getAll()
      .filter(({ key }) => key.name.startsWith('Holdfast')),
  }).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
}
