import type { Phase } from './phases.ts';

/** `series` names a metric and its labels, in a form that only its writer reads. */
export interface Sample {
  series: string;
  value: number;
}

/** What Postgres knows of the whole service. */
export interface Tally {
  totals: Sample[];
  tasks: Partial<Record<Phase, number>>;
  workers: number;
}
