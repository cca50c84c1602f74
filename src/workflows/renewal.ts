import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { Run } from '../domain/steps.ts';
import type { Inbox } from './inbox.ts';

/** A worker that takes over must replay the history first, so it is kept short. */
const MAX_HISTORY_EVENTS = 250;
/** Temporal holds back an execution that follows a younger one. */
const MIN_AGE_MS = 1000;

export function historyIsLong(): boolean {
  const { historyLength, runStartTime } = workflowInfo();
  return historyLength > MAX_HISTORY_EVENTS && Date.now() - runStartTime.getTime() > MIN_AGE_MS;
}

/** The journal has the position, so the new execution needs only the run that is under way, if one is. */
export async function renew(inbox: Inbox, run?: Run): Promise<never> {
  await inbox.drain();
  return continueAsNew(run);
}
