// A permitted command is started while Temporal records the reply that asked for it.
// Its activity then attaches to it, on whichever worker, just as it would after a crash.
import type { ToolCall } from '../domain/events.ts';
import { admit } from './admission.ts';
import { callIn, specIn } from './position.ts';
import type { Step } from './step.ts';
import { workspaceRequest } from './toolbox.ts';

/** For a reply's first call. The answer is committed with the reply, so that a cancel knows to stop the command. */
export async function deservesHeadStart(step: Step, call: ToolCall): Promise<boolean> {
  const spec = specIn(step.task.events, call.name);
  const isCommand = spec?.source === 'workspace' && spec.recovery === 'attachable' && !call.concurrent;
  return isCommand && step.record.settings.workspace?.mode === 'server' && 'spec' in (await admit(step, call, call));
}

export function giveHeadStart({ services, record, turn, task, signal }: Step): void {
  const [first] = turn.calls;
  if (!first?.head_start || turn.ending || signal.aborted) return;
  const request = workspaceRequest(services, record, turn, callIn(task.events, first.step), first);
  if (request) services.hostFor(request.session.workspace).start?.(request);
}
