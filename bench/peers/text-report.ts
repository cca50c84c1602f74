import { type Comparison, digits, headingOf, largestOf, remarkOn, verdictOn } from './results.ts';

const BAR_CELLS = 32;
const LABEL_CELLS = 24;
const COLUMN_CELLS = 14;

const shown = (value?: number): string => (value === undefined ? '-' : digits(value));

function table(comparisons: Comparison[]): string[] {
  const line = (label: string, cells: string[]) =>
    label.padEnd(LABEL_CELLS) + cells.map((cell) => cell.padStart(COLUMN_CELLS)).join('');
  const across = (cell: (comparison: Comparison) => string) => comparisons.map(cell);
  const contenders = new Set(comparisons.flatMap(({ rows }) => rows.map(({ contender }) => contender)));
  const heads = [across(({ name }) => name), across(({ measure }) => measure.unit)];
  return [
    ...heads.map((cells) => line('', cells)),
    ...[...contenders].map((contender) => {
      const cells = across(({ rows }) => shown(rows.find((row) => row.contender === contender)?.value));
      return line(contender.label, cells);
    }),
  ];
}

function bars({ measure, rows }: Comparison): string[] {
  const lines = rows.map((row) => {
    const eighths = Math.ceil(((row.value ?? 0) / largestOf(rows)) * BAR_CELLS * 8) || 0;
    const bar = '█'.repeat(eighths / 8) + ' ▏▎▍▌▋▊▉'[eighths % 8].trim();
    const figure = shown(row.value).padStart(7);
    return `  ${row.contender.label.padEnd(LABEL_CELLS)}${figure} ${bar.padEnd(BAR_CELLS)} ${remarkOn(measure, row)}`;
  });
  return [headingOf(measure), ...lines.map((line) => line.trimEnd())];
}

export function textReport(comparisons: Comparison[]): string {
  const verdicts = comparisons.flatMap((comparison) => verdictOn(comparison) ?? []);
  const targets = verdicts.length > 0 ? [['Targets', ...verdicts.map((verdict) => `  ${verdict}`)]] : [];
  return [...comparisons.map(bars), table(comparisons), ...targets].map((lines) => lines.join('\n')).join('\n\n');
}
