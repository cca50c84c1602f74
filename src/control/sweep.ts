// The sweep finds tasks that the journal calls active but whose workflow will never move them again.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { signalErrand } from '../domain/errands.ts';
import type { Problem } from '../domain/errors.ts';
import type { NewEvent } from '../domain/events.ts';
import { newId } from '../domain/ids.ts';
import type { Logger } from '../domain/logger.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { Database } from '../store/database.ts';
import { tryAppend, type Written } from '../store/journal.ts';
import { suspectTasks } from '../store/tasks.ts';
import { TASK_WORKFLOW } from '../workflows/signals.ts';
import type { Workflows } from './workflows.ts';

/** A workflow task that has failed this often will go on failing: a worker's death costs it one attempt. */
const STUCK_ATTEMPTS = 5;
/** Long enough to cover a time without workers; listing a workflow twice costs nothing. */
const CLOSED_WITHIN_MS = 24 * 3600_000;

interface Dependencies {
  database: Database;
  workflows: Workflows;
  log: Logger;
  onWritten(written: Written): void;
}

export async function sweep(dependencies: Dependencies, silenceMs: number): Promise<void> {
  const { database, workflows, log } = dependencies;
  const suspects = await suspectTasks(database.pool, await closedAbnormally(workflows), Date.now() - silenceMs);
  for (const task of suspects) {
    const workflow = await workflows.describe(task.id);
    const problem = problemWith(workflow);
    if (!problem || (!workflow && awaitsItsParent(task))) continue;
    if (workflow?.status.name === 'RUNNING') {
      await workflows.unlessClosed(() =>
        workflows.client.workflow.getHandle(task.id, workflow.runId).terminate(problem.message),
      );
    }
    log.warn({ task: task.id, reason: problem.message }, 'the sweep is ending a turn');
    await fail(dependencies, task, problem);
  }
}

/** A subagent is committed first, and its parent's workflow then starts it. */
const awaitsItsParent = ({ settings, state }: TaskRecord): boolean => Boolean(settings.parent) && !state.turn?.runs;

/** Asking for these spares a look at each of the tasks that are only waiting for a person. */
function closedAbnormally(workflows: Workflows): Promise<string[]> {
  const since = new Date(Date.now() - CLOSED_WITHIN_MS).toISOString();
  const query = `WorkflowType = '${TASK_WORKFLOW}' AND ExecutionStatus IN ('Terminated', 'Failed', 'TimedOut') AND CloseTime > '${since}'`;
  return workflows.withDeadline(async () => {
    const ids: string[] = [];
    for await (const { workflowId } of workflows.client.workflow.list({ query })) ids.push(workflowId);
    return ids;
  });
}

function problemWith(workflow: WorkflowExecutionDescription | undefined): Problem | undefined {
  const remedy = 'Retry the task to go on from its last committed step.';
  if (workflow?.status.name !== 'RUNNING') {
    const fate = workflow ? `has closed (${workflow.status.name.toLowerCase()})` : 'is gone';
    return { code: 'workflow_closed', message: `The task's workflow ${fate} in Temporal. ${remedy}` };
  }
  const attempts = workflow.raw.pendingWorkflowTask?.attempt ?? 0;
  if (attempts < STUCK_ATTEMPTS) return undefined;
  return {
    code: 'workflow_stuck',
    message: `The task's workflow cannot progress: its workflow task has failed ${attempts - 1} times. ${remedy}`,
  };
}

/** A new execution does the clean-up. If the task changed since it was read, it was alive after all. */
async function fail({ database, onWritten }: Dependencies, task: TaskRecord, error: Problem): Promise<void> {
  const events: NewEvent[] = task.state.turn?.ending
    ? []
    : [{ type: 'turn.ending', outcome: { phase: 'FAILED', error } }];
  const written = await tryAppend(database.pool, task, {
    events,
    errands: [signalErrand(task, 'cancel', newId('cancel'))],
  });
  if (written) onWritten(written);
}
