// Temporal's worker, without three debugging aids that together cost more than a round's own work: a thread of its
// own for workflow code, a watchdog thread for every call into that code, and a stack trace for every promise.
// So the Web UI has no call stack to show, and an endless loop in a workflow freezes its worker, like one anywhere else.
// This reaches into the SDK, which is why package.json pins its minor version.
import { Worker } from '@temporalio/worker';
import { ReusableVMWorkflowCreator } from '@temporalio/worker/lib/workflow/reusable-vm';
import { globalHandlers } from '@temporalio/worker/lib/workflow/vm-shared';

const NO_WATCHDOG = undefined as never;

export class LeanWorker extends Worker {
  protected static override async createWorkflowCreator(
    ...[bundle, { activities }]: Parameters<typeof Worker.createWorkflowCreator>
  ) {
    const creator = await ReusableVMWorkflowCreator.create(bundle, NO_WATCHDOG, new Set(activities.keys()));
    globalHandlers.uninstall();
    globalHandlers.promiseHookInstalled = false;
    return creator;
  }
}
