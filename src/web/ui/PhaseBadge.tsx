import type { Phase } from '../../domain/phases.ts';

const PHASE_LABELS: Record<Phase, string> = {
  IDLE: 'Idle',
  QUEUED: 'Queued',
  RUNNING: 'Running',
  RESUMING: 'Resuming',
  WAITING_USER: 'Needs an answer',
  WAITING_APPROVAL: 'Needs approval',
  CANCELLING: 'Cancelling',
  COMPLETED: 'Completed',
  FAILED: 'Failed',
  CANCELLED: 'Cancelled',
};

export function PhaseBadge({ phase }: { phase: Phase }) {
  return (
    <span class="phase" data-phase={phase}>
      {PHASE_LABELS[phase]}
    </span>
  );
}
