// The life of a task. The workflow decides what happens next and holds nothing but ids: content lives in the
// journal, and every activity answers with where the journal now stands. It is open only while there is work.
import { CancellationScope } from '@temporalio/workflow';
import type { Loss, Next, Run } from '../domain/steps.ts';
import { beginRun, callModel, compactContext, endTurn, lossFrom } from './activities.ts';
import { runCalls } from './calls.ts';
import { Inbox } from './inbox.ts';
import { historyIsLong, renew } from './renewal.ts';
import { startUp } from './stages.ts';

/** `carried` is the run that was under way when the workflow continued as new. */
export async function task(carried?: Run): Promise<void> {
  const inbox = new Inbox();
  // An operator's cancel arrives through the inbox like any other, so that the clean-up always runs.
  await CancellationScope.nonCancellable(() => serve(inbox, carried));
  inbox.throwIfWorkflowCancelled();
}

async function serve(inbox: Inbox, carried: Run | undefined): Promise<void> {
  let loss = carried && (await work(inbox, carried, async () => ({ next: 'model' })));
  for (;;) {
    if (!loss && historyIsLong()) await renew(inbox);
    inbox.markRead();
    const beginning = await beginRun(loss);
    switch (beginning.next) {
      case 'run':
        loss = await work(inbox, beginning.run, () => startUp(inbox, beginning.run, beginning.patient));
        break;
      case 'wait':
        await inbox.wait(beginning.ms);
        break;
      case 'end':
        await endTurn(beginning.last);
        loss = undefined;
        break;
      case 'rest':
        await inbox.drain();
        if (!inbox.hasNews) return;
    }
  }
}

/** One run of a turn: rounds until its outcome is settled. If a step is lost, it says why, and a new run follows. */
async function work(inbox: Inbox, run: Run, start: () => Promise<Next>): Promise<Loss | undefined> {
  try {
    let position = await start();
    while (position.next !== 'end') {
      if (position.next === 'model' && historyIsLong()) await renew(inbox, run);
      position = await advance(inbox, run, position);
    }
    return undefined;
  } catch (error) {
    return lossFrom(error);
  }
}

async function advance(inbox: Inbox, run: Run, position: Exclude<Next, { next: 'end' }>): Promise<Next> {
  switch (position.next) {
    case 'model':
      inbox.markRead();
      return callModel(run);
    case 'tools':
      return runCalls(inbox, run, position.calls);
    case 'compact':
      return compactContext(run);
    case 'wait':
      await inbox.wait(position.ms);
      return { next: 'model' };
  }
}
