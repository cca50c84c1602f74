// Every run starts with two stages. Each waits out an unavailable workspace under a retry policy of its own.
import { ActivityFailure, isCancellation, TimeoutFailure } from '@temporalio/workflow';
import { FAILURE, type Next, type Run, type Stage } from '../domain/steps.ts';
import { failureOf, runStage, tryStage } from './activities.ts';
import type { Inbox } from './inbox.ts';

export async function startUp(inbox: Inbox, run: Run, patient: boolean): Promise<Next> {
  const resolved = await stage(inbox, 'resolveWorkspace', run, patient);
  return resolved.next === 'end' ? resolved : stage(inbox, 'loadConfiguration', run, patient);
}

async function stage(inbox: Inbox, name: Stage, run: Run, patient: boolean): Promise<Next> {
  // A failed try starts no new run: on a worker that is stopping, that one's try would fail too, and so on.
  const tried = await tryStage(name, run).catch(() => undefined);
  if (tried && tried.next !== 'slow') return tried;
  while (patient) {
    try {
      return await inbox.cancellably(() => runStage(name, run, 'patiently'));
    } catch (error) {
      if (failureOf(error)?.type === FAILURE.workspaceUnavailable) break;
      // After a cancel, the next attempt finds the turn ending. A bare timeout means that no worker was there to try.
      if (!isCancellation(error) && !timedOut(error)) throw error;
    }
  }
  // The policy's 30 seconds include any time without a worker, so the verdict comes from one fresh try.
  return runStage(name, run, 'for the last time');
}

const timedOut = (error: unknown): boolean => error instanceof ActivityFailure && error.cause instanceof TimeoutFailure;
