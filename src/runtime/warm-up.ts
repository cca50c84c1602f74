// Temporal's SDK generates the codec of each kind of message when it first meets one. On a worker that has been
// standing by, that is a quarter of its first recovery, so it is done ahead of time.
import { setTimeout as sleep } from 'node:timers/promises';
import proto from '@temporalio/proto';
import type { Type } from 'protobufjs';

const { coresdk, temporal } = proto;

const MESSAGES_OF_A_RECOVERY = [
  temporal.api.workflowservice.v1.DescribeWorkflowExecutionResponse,
  coresdk.workflow_activation.WorkflowActivation,
  coresdk.workflow_completion.WorkflowActivationCompletion,
  coresdk.activity_task.ActivityTask,
  coresdk.ActivityTaskCompletion,
];

export async function warmUpCodecs(): Promise<void> {
  // Declared as classes, but they are protobuf's descriptions of the messages.
  const types = new Set(MESSAGES_OF_A_RECOVERY as unknown as Type[]);
  for (const type of types) {
    type.toObject(type.decode(type.encode(type.fromObject({})).finish()));
    for (const { resolvedType } of type.fieldsArray) {
      if (resolvedType && 'fieldsArray' in resolvedType) types.add(resolvedType);
    }
    // A worker that starts with tasks waiting has better things to do.
    await sleep(2);
  }
}
