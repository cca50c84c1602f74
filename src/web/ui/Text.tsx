import type { ComponentChild } from 'preact';
import { useState } from 'preact/hooks';
import { count } from '../format.ts';

const PREVIEW_LINES = 12;
const PREVIEW_CHARS = 2000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal escapes are what it matches
const TERMINAL_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))/g;
/** A progress bar draws over its line after a carriage return. */
const OVERWRITTEN = /^.*\r(?![\r\n])/gm;

/** A tool's output: its start or its end, and the rest on request. */
export function Output({ text, keep }: { text: string; keep: 'start' | 'end' }) {
  const [whole, setWhole] = useState(false);
  const plain = text.replace(TERMINAL_ESCAPE, '').trimEnd().replace(OVERWRITTEN, '');
  const preview =
    keep === 'start'
      ? plain.slice(0, PREVIEW_CHARS).split('\n', PREVIEW_LINES).join('\n')
      : plain.slice(-PREVIEW_CHARS).split('\n').slice(-PREVIEW_LINES).join('\n');
  const toggle = preview.length < plain.length && (
    <button type="button" class="more" aria-expanded={whole} onClick={() => setWhole(!whole)}>
      {whole ? 'Show less' : `Show all ${count(plain.split('\n').length, 'line')}`}
    </button>
  );
  return (
    <div class="output">
      {keep === 'end' && toggle}
      <pre>{whole ? plain : preview}</pre>
      {keep === 'start' && toggle}
    </div>
  );
}

/**
 * Text to be judged by a person: characters that would hide or reorder what is around them are spelled out.
 * The joiner inside an emoji is not one of them.
 */
export function Verbatim({ text }: { text: string }): ComponentChild {
  return text
    .split(/((?![\n\t]|\r\n)(?!(?<=\p{Extended_Pictographic}\p{Emoji_Component}?)\u200d)[\p{Cc}\p{Cf}])/u)
    .map((piece, index) => (index % 2 === 0 ? piece : <mark key={index}>{codePointOf(piece)}</mark>));
}

const codePointOf = (char: string): string => `U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;
