export const PHASES = [
  'IDLE',
  'QUEUED',
  'RUNNING',
  'RESUMING',
  'WAITING_USER',
  'WAITING_APPROVAL',
  'CANCELLING',
  'COMPLETED',
  'FAILED',
  'CANCELLED',
] as const;

export type Phase = (typeof PHASES)[number];

const SETTLED: readonly Phase[] = ['IDLE', 'COMPLETED', 'FAILED', 'CANCELLED'];

export const isActive = (phase: Phase): boolean => !SETTLED.includes(phase);
