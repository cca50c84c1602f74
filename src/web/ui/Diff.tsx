import { diffLines } from 'diff';
import { useState } from 'preact/hooks';
import { count } from '../format.ts';
import { Verbatim } from './Text.tsx';

const MAX_COMPARED_CHANGES = 500;
const LINES_AT_A_TIME = 2000;

/** Lines in the form of a patch: each starts with "+", "-", " " or "@". */
export function changedLines(before: string, after: string): string[] {
  // A line break that only one side ends in shows as an empty line.
  const ending = before && after && !(before.endsWith('\n') && after.endsWith('\n')) ? '\n' : '';
  const changes = diffLines(before + ending, after + ending, { maxEditLength: MAX_COMPARED_CHANGES });
  if (!changes) return [...marked('-', before), ...marked('+', after)];
  return changes.flatMap(({ added, removed, value }) => marked(added ? '+' : removed ? '-' : ' ', value));
}

function marked(sign: string, text: string): string[] {
  const lines = text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
  return lines.map((line) => sign + line);
}

export function Diff({ lines, preview = LINES_AT_A_TIME }: { lines: string[]; preview?: number }) {
  const [shown, setShown] = useState(preview);
  const hidden = lines.length - shown;
  return (
    <div class="diff">
      <pre>
        {lines.slice(0, shown).map((line, index) => (
          <DiffLine key={index} line={line} />
        ))}
      </pre>
      {hidden > 0 && (
        <button type="button" class="more" onClick={() => setShown(shown + LINES_AT_A_TIME)}>
          Show {count(Math.min(hidden, LINES_AT_A_TIME), 'more line')}
        </button>
      )}
    </div>
  );
}

function DiffLine({ line }: { line: string }) {
  const text = <Verbatim text={line.slice(1)} />;
  switch (line[0]) {
    case '+':
      return <ins>{text}</ins>;
    case '-':
      return <del>{text}</del>;
    case ' ':
      return <span>{text}</span>;
    default:
      return <span class="hunk">{line}</span>;
  }
}

export function DiffStat({ lines }: { lines: string[] }) {
  const total = (sign: string) => lines.filter((line) => line[0] === sign).length;
  return (
    <span class="diffstat">
      <span class="added">+{total('+')}</span> <span class="removed">−{total('-')}</span>
    </span>
  );
}
