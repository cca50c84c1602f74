// A permitted command is started while Temporal records the reply that asked for it.
// Its activity then attaches to it, on whichever worker, just as it would after a crash.
import type { ToolCall } from '../domain/events.ts';
import { admit } from './admission.ts';
import { callIn } from './position.ts';
import type { Step } from './step.ts';
import { workspaceRequest } from './toolbox.ts';

/** For a reply's first call. The answer is committed with the reply, so that a cancel knows to stop the command. */
export async function deservesHeadStart(step: Step, call: ToolCall): Promise<boolean> {
  if (call.concurrent || step.record.settings.workspace?.mode !== 'server') return false;
  const admission = await admit(step, call, call);
  return 'spec' in admission && admission.spec.source === 'workspace' && admission.spec.recovery === 'attachable';
}

export function giveHeadStart({ services, record, turn, task, signal }: Step): void {
  const [first] = turn.calls;
  if (!first?.head_start || turn.ending || signal.aborted) return;
  const request = workspaceRequest(services, record, turn, callIn(task.events, first.step), first);
  if (request) services.hostFor(request.session.workspace).start?.(request);
}
