// How the pieces of a turn look on a terminal.
import type { Part, ToolPart, Turn } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { SUBJECT_ARGUMENTS } from '../../domain/subjects.ts';
import { harmless, markdown, outputLines, paint, plural } from './text.ts';

const SHOWN_LINES = 8;
const SHOWN_LINE_CHARS = 300;

const MARKS = {
  pending: paint('dim', '○'),
  running: paint('cyan', '●'),
  ok: paint('green', '✓'),
  error: paint('red', '✗'),
  denied: paint('yellow', '⊘'),
  cancelled: paint('yellow', '⊘'),
  unknown: paint('yellow', '?'),
};

/** These tell the model what the user already has. */
const LOOKUPS = ['read', 'list', 'search'];

export function requestView({ text, images = [] }: Turn['request'], verbose: boolean): string {
  const lines = harmless(text.trim()).split('\n');
  const shown = verbose ? lines : abridge(lines, 'head');
  if (images.length > 0) shown.push(`[${plural(images.length, 'image')}]`);
  return `${paint('magenta', '❯')} ${paint('bold', shown.join('\n  '))}`;
}

export function partView(part: Part, verbose: boolean): string {
  switch (part.type) {
    case 'text':
      return markdown(part.text.trimEnd());
    case 'reasoning':
      return paint(['dim', 'italic'], verbose ? harmless(part.text.trim()) : `✻ ${headline(part.text, 76)}`);
    case 'steer':
      return requestView(part, verbose);
    case 'error':
      return paint('red', harmless(`${part.message} (${part.code})`));
    case 'tool':
      return [toolHeading(part, verbose), ...toolBody(part, verbose)].join('\n');
  }
}

export function toolHeading(
  call: Pick<ToolPart, 'name' | 'arguments' | 'status' | 'subagent'>,
  verbose: boolean,
): string {
  const { name, arguments: args, status, subagent } = call;
  const keys = SUBJECT_ARGUMENTS.get(name);
  const subject = keys?.flatMap((key) => args[key] ?? []).join(' ') ?? JSON.stringify(args);
  const shown = verbose ? harmless(subject) : headline(subject, 160);
  const note = subagent ? paint('dim', ` (${subagent})`) : '';
  return `${MARKS[status]} ${paint('bold', headline(name))} ${shown}`.trimEnd() + note;
}

export const quoted = (lines: string[]): string[] => lines.map((line) => paint('dim', `  │ ${line}`));

export const toolBody = (part: ToolPart, verbose: boolean): string[] => [
  ...editView(part, verbose),
  ...resultView(part, verbose),
];

export function toolEnding({ status }: ToolPart): string[] {
  return status === 'ok' ? [] : [`  ${MARKS[status]} ${status === 'unknown' ? 'outcome unknown' : status}`];
}

function resultView({ name, status, output = '', images = [] }: ToolPart, verbose: boolean): string[] {
  if (verbose) return quoted(outputLines(output));
  if (images.length > 0) return quoted([plural(images.length, 'image')]);
  if (status === 'ok' && LOOKUPS.includes(name)) return [];
  return quoted(abridge(outputLines(output), 'tail'));
}

function editView({ name, status, arguments: args }: ToolPart, verbose: boolean): string[] {
  if (name !== 'edit' || status !== 'ok') return [];
  const side = (text: unknown, sign: string, colour: 'red' | 'green') => {
    const lines = outputLines(String(text));
    return (verbose ? lines : abridge(lines, 'head')).map((line) => paint(colour, `  ${sign} ${line}`));
  };
  return [...side(args.old_text, '-', 'red'), ...side(args.new_text, '+', 'green')];
}

function abridge(lines: string[], keep: 'head' | 'tail'): string[] {
  const clip = (line: string) =>
    line.length > SHOWN_LINE_CHARS ? `${line.slice(0, SHOWN_LINE_CHARS).toWellFormed()}…` : line;
  if (lines.length <= SHOWN_LINES + 1) return lines.map(clip);
  const rest = `… ${plural(lines.length - SHOWN_LINES, 'more line')}`;
  return (keep === 'head' ? [...lines.slice(0, SHOWN_LINES), rest] : [rest, ...lines.slice(-SHOWN_LINES)]).map(clip);
}
