// Temporal notices a dead worker only when a timeout runs out. Telling it at once is what makes recovery quick.
// It is only a shortcut: the timeouts still apply, and taking over from a live worker is safe, as its writes are fenced.
import { FAILURE } from '../domain/steps.ts';
import type { Db } from '../store/database.ts';
import { tasksOn } from '../store/workers.ts';
import type { Workflows } from './workflows.ts';

const TASKS_AT_ONCE = 16;
const PENDING_ACTIVITY_STARTED = 2;

/** Fails what was running on a dead worker, so that its workflows start new runs elsewhere. Returns how many there were. */
export function takeOver(db: Db, workflows: Workflows, worker: string): Promise<number> {
  const failure = { message: `Worker ${worker} died.`, applicationFailureInfo: { type: FAILURE.workerLost } };
  return forEachTaskOn(db, worker, async (workflowId) => {
    const [description] = await Promise.all([workflows.describe(workflowId), unstick(workflows, workflowId)]);
    const lost = description?.raw.pendingActivities?.filter(
      ({ state, lastWorkerIdentity }) => state === PENDING_ACTIVITY_STARTED && lastWorkerIdentity === worker,
    );
    for (const { activityId } of lost ?? []) {
      await workflows.unlessClosed(() =>
        workflows.client.workflowService.respondActivityTaskFailedById({
          namespace: workflows.namespace,
          workflowId,
          runId: description?.runId,
          activityId,
          failure,
          identity: workflows.client.options.identity,
        }),
      );
    }
  });
}

/** For a worker that is stopping: its workflows' next tasks go to any worker, not to its own queue. */
export function releaseWorkflows(db: Db, workflows: Workflows, worker: string): Promise<number> {
  return forEachTaskOn(db, worker, (workflowId) => unstick(workflows, workflowId));
}

async function unstick(workflows: Workflows, workflowId: string): Promise<void> {
  const request = { namespace: workflows.namespace, execution: { workflowId } };
  await workflows.unlessClosed(() => workflows.client.workflowService.resetStickyTaskQueue(request));
}

async function forEachTaskOn(db: Db, worker: string, act: (task: string) => Promise<void>): Promise<number> {
  const tasks = await tasksOn(db, worker);
  const remaining = tasks.values();
  const lane = async () => {
    for (const task of remaining) await act(task);
  };
  await Promise.all(Array.from({ length: TASKS_AT_ONCE }, lane));
  return tasks.length;
}
