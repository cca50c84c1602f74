import type { ModelConfig } from '../domain/config.ts';
import type { ModelCall } from '../domain/events.ts';
import type { Usage } from '../domain/views.ts';
import { CallAssembler } from './call-assembler.ts';
import { ModelError } from './errors.ts';
import { TextAssembler, type TextKind } from './text-assembler.ts';
import { readUsage } from './usage.ts';
import type { Chunk, Delta, ReasoningDetail, ReplyPart } from './wire.ts';

export interface Reply {
  text: string;
  reasoning: string;
  calls: ModelCall[];
  usage?: Usage;
  /** Fields that the provider wants back on this message. */
  echo?: Record<string, unknown>;
  finish: 'stop' | 'length' | 'content_filter';
}

export interface ReplyListener {
  onText(kind: TextKind, text: string): void;
  /** The first tool call has begun. */
  onCall(): void;
}

/** Far above any model's output limit: only a model that is stuck in a loop gets here. */
const MAX_REPLY_CHARS = 4_000_000;

const BROKEN_OFF = /error|abort|insufficient_system_resource|malformed/i;
const TOO_LONG = /length|max_tokens|context_window/i;
const FILTERED = /filter|safety|sensitive|recitation|refusal|prohibited|blocklist|guardrail/i;

/** Puts a reply together from a stream's chunks. */
export class ReplyAssembler {
  usage?: Usage;
  finishReason?: string;
  readonly #listener: ReplyListener;
  readonly #price: ModelConfig['price'];
  readonly #texts: TextAssembler;
  readonly #calls = new CallAssembler();
  readonly #echo: Delta = {};
  #chars = 0;

  constructor(listener: ReplyListener, price?: ModelConfig['price']) {
    this.#listener = listener;
    this.#price = price;
    this.#texts = new TextAssembler((kind, text) => {
      this.#count(text);
      listener.onText(kind, text);
    });
  }

  /** The listener has been told of something. */
  get begun(): boolean {
    return this.#chars > 0 || this.#calls.begun;
  }

  add(chunk: Chunk): void {
    const choice = chunk.choices?.find((candidate) => !candidate.index);
    const usage = chunk.usage ?? chunk.x_groq?.usage ?? choice?.usage;
    if (usage?.prompt_tokens || usage?.completion_tokens) this.usage = readUsage(usage, this.#price);
    // Once a reply is known to be cut short, a later "stop" does not mend it.
    if (choice?.finish_reason && finishOf(this.finishReason) === 'stop') this.finishReason = choice.finish_reason;
    const delta = choice?.delta ?? choice?.message;
    if (!delta) return;

    this.#addReasoning(delta);
    this.#addContent(delta.content || delta.refusal || '');
    for (const call of delta.tool_calls ?? []) {
      const begun = this.#calls.begun;
      this.#count(call.function?.arguments);
      this.#calls.add(call);
      if (!begun && this.#calls.begun) this.#listener.onCall();
    }
  }

  finish(): Reply {
    const finish = finishOf(this.finishReason);
    if (finish === 'broken') throw new ModelError('transient', `broke off its reply: ${this.finishReason}`);
    this.#texts.finish();
    const calls = this.#calls.finish(finish !== 'stop');
    if (calls.length === 0 && !this.#texts.whole.text && (this.finishReason ?? 'tool_calls') === 'tool_calls') {
      throw new ModelError('transient', 'ended its reply with neither an answer nor a tool call');
    }
    return {
      ...this.#texts.whole,
      calls,
      finish,
      ...(this.usage && { usage: this.usage }),
      ...(Object.keys(this.#echo).length > 0 && { echo: this.#echo }),
    };
  }

  #addReasoning(delta: Delta): void {
    const echo = this.#echo;
    let shown = '';
    // A provider that uses several of these names says the same under each.
    for (const name of ['reasoning_content', 'reasoning'] as const) {
      const more = delta[name];
      if (typeof more !== 'string') continue;
      echo[name] = (echo[name] ?? '') + more;
      shown ||= more;
    }
    const details = delta.reasoning_details ?? [];
    for (const detail of details) {
      echo.reasoning_details ??= [];
      addDetail(echo.reasoning_details, detail);
    }
    if (delta.extra_content) echo.extra_content = delta.extra_content;
    this.#texts.add('reasoning', shown || details.map(({ text, summary }) => text ?? summary ?? '').join(''));
  }

  #addContent(content: string | ReplyPart[]): void {
    for (const part of Array.isArray(content) ? content : [{ text: String(content) }]) {
      if (part.thinking) this.#texts.add('reasoning', plainText(part.thinking));
      else if (part.text) this.#texts.addContent(part.text);
    }
  }

  #count(added: unknown): void {
    if (typeof added === 'string') this.#chars += added.length;
    if (this.#chars > MAX_REPLY_CHARS) {
      throw new ModelError('fatal', `wrote more than ${MAX_REPLY_CHARS} characters in one reply, and was stopped`);
    }
  }
}

function finishOf(reason = ''): Reply['finish'] | 'broken' {
  if (BROKEN_OFF.test(reason)) return 'broken';
  if (TOO_LONG.test(reason)) return 'length';
  return FILTERED.test(reason) ? 'content_filter' : 'stop';
}

const plainText = (content: string | ReplyPart[]): string =>
  typeof content === 'string' ? content : content.map(({ text }) => text ?? '').join('');

/** A block of reasoning comes in fragments with its signature last, and is only valid when sent back whole. */
function addDetail(details: ReasoningDetail[], next: ReasoningDetail): void {
  const last = details.at(-1);
  const field = next.type === 'reasoning.summary' ? 'summary' : 'text';
  const sameBlock = last && last.type === next.type && last.index === next.index && !last.signature;
  if (!sameBlock || next.type === 'reasoning.encrypted') {
    details.push({ ...next });
    return;
  }
  const given = Object.fromEntries(Object.entries(next).filter(([, value]) => value));
  Object.assign(last, given, { [field]: (last[field] ?? '') + (next[field] ?? '') });
}
