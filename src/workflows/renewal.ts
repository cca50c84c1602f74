import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { Run } from '../domain/steps.ts';
import type { Inbox } from './inbox.ts';

/** A worker that takes over must replay the history first, so it is kept short. */
const MAX_HISTORY_EVENTS = 250;

export const historyIsLong = (): boolean => workflowInfo().historyLength > MAX_HISTORY_EVENTS;

/** The journal has the position, so the new execution needs only the run that is under way, if one is. */
export async function renew(inbox: Inbox, run?: Run): Promise<never> {
  await inbox.drain();
  return continueAsNew(run);
}
