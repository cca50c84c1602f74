// Figures side by side, and the targets that they meet or miss.
import type { Contender } from './contender.ts';
import { holdfast, stockHoldfast } from './contenders/holdfast.ts';
import { temporal } from './contenders/temporal.ts';
import type { Figure, Measure } from './measures.ts';

export interface Row extends Figure {
  contender: Contender;
}

export interface Comparison {
  name: string;
  measure: Measure;
  rows: Row[];
}

/** Holdfast's figure over that of the peer named, or else of the quickest one. */
const TARGETS: Record<string, { ratio: number; peer?: Contender }> = {
  round: { ratio: 0.5, peer: temporal },
  throughput: { ratio: 2, peer: temporal },
  'slow-http': { ratio: 1.03 },
  'slow-command': { ratio: 1.03 },
  'kill-command': { ratio: 0.5 },
  'kill-reply': { ratio: 0.5 },
};

export const isOurs = ({ contender }: Row): boolean => contender === holdfast || contender === stockHoldfast;

export const digits = (value: number): string =>
  value.toLocaleString('en', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

export const headingOf = ({ title, unit, moreIsBetter }: Measure): string =>
  `${title} (${unit}, ${moreIsBetter ? 'more' : 'less'} is better)`;

export const largestOf = (rows: Row[]): number => Math.max(...rows.map(({ value }) => value ?? 0));

export const remarkOn = ({ afterKill }: Measure, { contender, remark }: Row): string =>
  [afterKill && contender.needsCaller && 'only when called again', remark].filter(Boolean).join('; ');

/** Nothing where there is no target, or a figure for it was not taken. */
export function verdictOn({ name, measure, rows }: Comparison): string | undefined {
  const target = TARGETS[name];
  if (!target) return undefined;
  const measured = rows.filter(({ value }) => value !== undefined);
  const ours = measured.find(({ contender }) => contender === holdfast);
  const [theirs] = measured
    .filter((row) => (target.peer ? row.contender === target.peer : !isOurs(row)))
    .filter(({ contender }) => !(measure.afterKill && contender.needsCaller))
    .toSorted((a, b) => a.value - b.value);
  if (!ours || !theirs) return undefined;

  const ratio = ours.value / theirs.value;
  const met = measure.moreIsBetter ? ratio >= target.ratio : ratio <= target.ratio;
  const peer = `${theirs.contender.label}${target.peer ? '' : ', the quickest peer'}`;
  const bound = `${measure.moreIsBetter ? 'at least' : 'at most'} ${target.ratio}`;
  return `${met ? 'met   ' : 'MISSED'}  ${measure.title}: ${ratio.toFixed(3)} × ${peer} (${bound})`;
}
