import { type Comparison, digits, headingOf, isOurs, largestOf, remarkOn } from './results.ts';

const WIDTH = 860;
const MARGIN = 24;
const BAR_LEFT = 196;
const BAR_WIDTH = 320;
const LINE = 22;

// It brings its own background, since a page's theme need not be the system's.
const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --ours: #0f766e; --peer: #aab2bb; font: 13px system-ui, sans-serif }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --ours: #2dd4bf; --peer: #545d68 }
  }
  text { fill: var(--ink) }
  .heading { font-size: 14px; font-weight: 600 }
  .remark { fill: var(--faint) }
`;

const escaped = (text: string): string => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** One function for each line of the panel, to be given its baseline. */
function panel({ measure, rows }: Comparison): ((y: number) => string)[] {
  const heading = (y: number) => `<text class="heading" x="${MARGIN}" y="${y}">${escaped(headingOf(measure))}</text>`;
  const bars = rows.map((row) => (y: number) => {
    const width = row.value ? Math.ceil((row.value / largestOf(rows)) * BAR_WIDTH) : 0;
    const figure = row.value === undefined ? '' : digits(row.value);
    const remark = `<tspan class="remark" dx="${figure ? 8 : 0}">${escaped(remarkOn(measure, row))}</tspan>`;
    return [
      `<text x="${BAR_LEFT - 10}" y="${y}" text-anchor="end">${row.contender.label}</text>`,
      `<rect x="${BAR_LEFT}" y="${y - 12}" width="${width}" height="15" rx="2" fill="var(--${isOurs(row) ? 'ours' : 'peer'})"/>`,
      `<text x="${BAR_LEFT + width + 6}" y="${y}">${figure}${remark}</text>`,
    ].join('');
  });
  return [heading, ...bars, () => ''];
}

export function svgChart(comparisons: Comparison[]): string {
  const lines = comparisons.flatMap(panel).map((draw, index) => draw(MARGIN + 12 + index * LINE));
  const height = MARGIN + lines.length * LINE - 8;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    '<title>Holdfast and its peers, measured side by side</title>',
    `<style>${STYLE}</style>`,
    '<rect width="100%" height="100%" rx="8" fill="var(--paper)"/>',
    ...lines.filter(Boolean),
    '</svg>\n',
  ].join('\n');
}
