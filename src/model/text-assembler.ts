export type TextKind = 'text' | 'reasoning';

const OPENING_TAGS = ['<think>', '<thought>'];
const MAX_LEADING_SPACE = 100;
const ENDS_IN_HALF_A_CHARACTER = /[\ud800-\udbff]$/;

/**
 * Gathers a reply's text and reasoning, and passes them on in whole characters. A server without a reasoning parser
 * leaves the reasoning at the start of the text, in <think> tags; it is moved to where it belongs.
 */
export class TextAssembler {
  readonly whole = { text: '', reasoning: '' };
  readonly #halves = { text: '', reasoning: '' };
  readonly #onText: (kind: TextKind, text: string) => void;
  #place: 'start' | 'thinking' | 'after_thinking' | 'answer' = 'start';
  /** Content that may turn out to be part of a tag. */
  #held = '';
  #closingTag = '';

  constructor(onText: (kind: TextKind, text: string) => void) {
    this.#onText = onText;
  }

  addContent(content: string): void {
    this.#held += content;
    if (this.#place === 'start') this.#lookForOpening();
    if (this.#place === 'thinking') this.#lookForClosing();
    if (this.#place === 'after_thinking') {
      this.#held = this.#held.trimStart();
      if (this.#held) this.#place = 'answer';
    }
    if (this.#place === 'answer') this.#release('text');
  }

  add(kind: TextKind, more: string): void {
    const text = this.#halves[kind] + more;
    this.#halves[kind] = ENDS_IN_HALF_A_CHARACTER.test(text) ? text.slice(-1) : '';
    const ready = text.slice(0, text.length - this.#halves[kind].length).toWellFormed();
    if (!ready) return;
    this.whole[kind] += ready;
    this.#onText(kind, ready);
  }

  finish(): void {
    if (this.#held.trim()) this.#release(this.#place === 'thinking' ? 'reasoning' : 'text');
  }

  #lookForOpening(): void {
    const start = this.#held.trimStart();
    const tag = OPENING_TAGS.find((opening) => start.startsWith(opening));
    if (tag) {
      this.#held = start.slice(tag.length);
      this.#closingTag = tag.replace('<', '</');
      this.#place = 'thinking';
    } else if (this.#held.length > MAX_LEADING_SPACE || !OPENING_TAGS.some((opening) => opening.startsWith(start))) {
      this.#place = 'answer';
    }
  }

  #lookForClosing(): void {
    const end = this.#held.indexOf(this.#closingTag);
    if (end >= 0) {
      this.#release('reasoning', end);
      this.#held = this.#held.slice(this.#closingTag.length);
      this.#place = 'after_thinking';
    } else {
      const tag = this.#held.lastIndexOf('<');
      this.#release('reasoning', tag >= 0 && this.#closingTag.startsWith(this.#held.slice(tag)) ? tag : undefined);
    }
  }

  #release(kind: TextKind, end = this.#held.length): void {
    this.add(kind, this.#held.slice(0, end));
    this.#held = this.#held.slice(end);
  }
}
