import { stripVTControlCharacters, styleText } from 'node:util';

type Style = Parameters<typeof styleText>[0];

/** `styleText` itself looks at standard output and NO_COLOR. */
export const paint = (style: Style, text: string): string =>
  text && process.stderr.isTTY ? styleText(style, text) : text;

const spell = (char: string): string => `\\u{${char.codePointAt(0)?.toString(16)}}`;

/** Spells out control characters, so that nobody's text can move the cursor, retitle the window or set the clipboard. */
export const harmless = (text: string): string => text.replaceAll('\r\n', '\n').replace(/[^\P{Cc}\n\t]/gu, spell);

/** For what a person is asked to approve: invisible and reordering characters are spelled out too. */
export const exact = (text: string): string => text.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, spell);

/** A command's output without its colours, and with each progress bar in its last state. */
export function outputLines(output: string): string[] {
  const lines = output ? output.replace(/\n$/, '').split('\n') : [];
  return lines.map((line) => harmless(stripVTControlCharacters(line.split('\r').findLast(Boolean) ?? '')));
}

/** JSON leaves DEL and the C1 controls as they are, and terminals obey some of those. */
export const safeJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, null, indent).replace(/[\x7f-\x9f]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`);

/** Colours Markdown and keeps every character of it, so that what is copied is what the model wrote. */
export function markdown(text: string): string {
  let fenced = false;
  const lines = harmless(text)
    .split('\n')
    .map((line) => {
      if (/^\s*```/.test(line)) {
        fenced = !fenced;
        return paint('dim', line);
      }
      if (fenced) return paint('cyan', line);
      if (/^#{1,6} /.test(line)) return paint('bold', line);
      return line.replace(/`[^`]+`|\*\*[^*]+\*\*/g, (span) => paint(span.startsWith('`') ? 'cyan' : 'bold', span));
    });
  return lines.join('\n');
}

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;

export function duration(ms: number): string {
  if (ms < 9950) return `${(Math.max(0, ms) / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes}m ${seconds % 60}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

export const printJson = (value: unknown): void => console.log(safeJson(value, 2));

/** Whatever is not the command's result goes to standard error. */
export const tell = (text: string): void => void process.stderr.write(`${text}\n`);
