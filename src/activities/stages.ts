import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { HoldfastError, messageOf, WorkspaceUnavailable } from '../domain/errors.ts';
import type { NewEvent, Setup } from '../domain/events.ts';
import type { Next, Stage } from '../domain/steps.ts';
import { sessionOf, type TaskRecord } from '../domain/task-record.ts';
import type { Session } from '../domain/tools.ts';
import { type Db, throughOutages } from '../store/database.ts';
import { insertErrands } from '../store/errands.ts';
import { fileErrands } from '../store/removal.ts';
import { findTask } from '../store/tasks.ts';
import { markMade, wasMade } from '../store/workspaces.ts';
import { checkSecrets, modelOf } from './configured.ts';
import { setupIn, whatNext } from './position.ts';
import { QUICK_BUDGET_MS, traced } from './quick.ts';
import { type Step, StepLost } from './step.ts';
import { toolsFor } from './toolbox.ts';

const SLOW = { next: 'slow' } as const;

/** Leaves to the ordinary activity a stage that is slow, or that has to ask the user's machine. */
export async function tryStage(step: Step, name: Stage): Promise<Next | typeof SLOW> {
  if (step.record.settings.workspace?.mode === 'local') return SLOW;
  const stage = name === 'resolveWorkspace' ? resolveWorkspace : loadConfiguration;
  return Promise.race([traced(step, undefined, () => stage(step, false)), sleep(QUICK_BUDGET_MS, SLOW)]);
}

export async function resolveWorkspace(step: Step, lastTry: boolean): Promise<Next> {
  const opened = step.record;
  const session = sessionOf(opened, step.turn);
  if (!session) return whatNext(step);
  const { database, hostFor } = step.services;
  const { workspace } = session;
  await attempt(step, lastTry, async () => {
    const isNew = workspace.mode === 'server' && !(await wasMade(database.pool, workspace));
    await hostFor(workspace).open(session, isNew);
    if (isNew) await markMade(database.pool, workspace);
  });
  await undoIfTooLate(database.pool, opened, session);
  return whatNext(step);
}

/** Folders are not fenced: a delete, a rewind or a cancel may have cleaned up just before this stage made them. */
async function undoIfTooLate(pool: Db, opened: TaskRecord, session: Session): Promise<void> {
  await throughOutages(undefined, async () => {
    const current = await findTask(pool, opened.id);
    const turn = current?.settings.uid === session.task_uid && current.state.turn;
    const inUse = turn && (!turn.ending || turn.calls.length > 0 || turn.jobs.length > 0);
    if (inUse && sessionOf(current, turn)?.id === session.id) return;
    const removal = turn === false ? fileErrands(opened) : [];
    await insertErrands(pool, opened.id, [{ kind: 'close_session', session }, ...removal]);
  });
}

export async function loadConfiguration(step: Step, lastTry: boolean): Promise<Next> {
  const { services, record } = step;
  const session = sessionOf(record, step.turn);
  const setup = await attempt(step, lastTry, async (): Promise<Setup> => {
    // A worker that lacks these fails the turn now, with the reason, and not halfway through it.
    modelOf(services.config, record.settings);
    checkSecrets(services.config, record.settings);
    const [workspace, tools] = await Promise.all([
      session && services.hostFor(session.workspace).describe(session),
      toolsFor(step),
    ]);
    // While a user's machine is away, the model goes on with what it was told of it.
    const { guidance, sandbox } = workspace ?? setupIn(step.task.events) ?? {};
    // As it will read back from the journal.
    return JSON.parse(JSON.stringify({ tools, guidance, sandbox }));
  });
  await step.write((turn) => {
    // A try that was given up for slow may finish after the attempt that replaced it.
    if (turn.run?.ready) return undefined;
    const changed = !isDeepStrictEqual(setup, setupIn(step.task.events));
    const events: NewEvent[] = changed ? [{ type: 'context.configured', setup }] : [];
    return { events: [...events, { type: 'run.ready' }] };
  });
  return whatNext(step);
}

/** Only an unavailable workspace is left to the stage's retry policy. Any other error fails the turn. */
async function attempt<T>(step: Step, lastTry: boolean, work: () => Promise<T>): Promise<T> {
  try {
    return await throughOutages(step.signal, work);
  } catch (error) {
    if (error instanceof WorkspaceUnavailable) {
      // Counts the wait as time at work, and notices a cancel.
      await step.write(() => ({ events: [] }));
      await step.look();
      if (lastTry) throw new HoldfastError(error.code, `${error.message} Retry the task once it is back.`);
    }
    if (error instanceof HoldfastError || error instanceof StepLost) throw error;
    throw new HoldfastError('start_failed', `The run could not start: ${messageOf(error)}`, { cause: error });
  }
}
