import type { ImageRef, ToolPart } from '../../domain/views.ts';
import type { CallPart } from './protocol.ts';

/** A running call's output is sent whole with every change, so only its end is shown. */
const PRELIMINARY_CHARS = 4000;

/** `earlier` keeps the approval of a call that has gone on to a second decision. */
export function callPart(call: ToolPart, earlier: CallPart | undefined, urlOf: (image: ImageRef) => string): CallPart {
  const approval = approvalOf(call) ?? earlier?.approval;
  return {
    type: `tool-${call.name}`,
    toolCallId: call.step,
    input: call.arguments,
    providerExecuted: true,
    approval,
    toolMetadata: call.images && { images: call.images.map(urlOf) },
    ...progressOf(call, approval),
  };
}

export const isOpen = ({ status }: ToolPart): boolean => status === 'pending' || status === 'running';

function approvalOf(call: ToolPart): CallPart['approval'] {
  if (call.decision?.kind !== 'approval') return undefined;
  const { id, reason: requestReason, answer } = call.decision;
  if (answer && 'approve' in answer) return { id, requestReason, approved: answer.approve, reason: answer.reason };
  return isOpen(call) ? { id, requestReason } : { id, requestReason, approved: false, reason: call.output };
}

function progressOf(call: ToolPart, approval: CallPart['approval']): Partial<CallPart> & Pick<CallPart, 'state'> {
  const { status, output = '', decision } = call;
  const answer = decision?.answer;
  if (approval?.approved === false) return { state: 'output-denied' };
  // The client gets its own answer back, and not the text that the model was shown for it.
  if (answer && 'output' in answer) return { state: 'output-available', output: answer.output };
  if (answer && 'answers' in answer) return { state: 'output-available', output: { answers: answer.answers } };
  if (answer && 'error' in answer) return { state: 'output-error', errorText: answer.error };
  if (status === 'ok') return { state: 'output-available', output };
  if (!isOpen(call)) return { state: 'output-error', errorText: output };
  if (output) return { state: 'output-available', output: output.slice(-PRELIMINARY_CHARS), preliminary: true };
  if (decision && decision.kind !== 'approval') return { state: 'input-available', providerExecuted: false };
  if (approval) return { state: approval.approved ? 'approval-responded' : 'approval-requested' };
  return { state: 'input-available' };
}
