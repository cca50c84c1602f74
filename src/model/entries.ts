// What each event says to the model. An event's wording is worked out once, and never changes.
import type { Content } from '../domain/content.ts';
import type { EventOf, JournalEvent, ToolCall } from '../domain/events.ts';
import type { ImageRef } from '../domain/views.ts';
import { clip, sumTokens, tokensIn, tokensInImage } from './tokens.ts';

/** What a chat template adds around each message. */
const FRAMING_TOKENS = 5;

/** A request or a steer from the user, or a notice from Holdfast. */
export interface Said {
  kind: 'user' | 'notice';
  event: JournalEvent;
  content: Content;
  tokens: number;
}

export interface Result {
  text: string;
  images: ImageRef[];
  tokens: number;
}

/** A reply with the results of its calls. Nothing ever comes between them. */
export interface Round {
  kind: 'round';
  event: EventOf<'model.completed'>;
  text: string;
  calls: { call: ToolCall; name: string; json: string; result: Result }[];
  tokens: number;
}

export type Entry = Said | Round;

/** Providers refuse lone surrogates, and some refuse NUL. */
export const sendable = (text: string): string => text.toWellFormed().replaceAll('\0', '\ufffd');

export const noticeText = (text: string): string => `<notice>\n${sendable(text)}\n</notice>`;

const tokensInPart = (part: Content[number]): number =>
  part.type === 'text' ? tokensIn(part.text) : tokensInImage(part.image);

function said(kind: Said['kind'], event: JournalEvent, content: Content): Said {
  return { kind, event, content, tokens: content.reduce((sum, part) => sum + tokensInPart(part), FRAMING_TOKENS) };
}

export const notice = (event: JournalEvent, text: string): Said =>
  said('notice', event, [{ type: 'text', text: noticeText(text) }]);

/** The same event objects come back each round. An event belongs to one task, so its other inputs stay the same. */
export function memoised<Key extends object, Rest extends unknown[], Value>(make: (key: Key, ...rest: Rest) => Value) {
  const made = new WeakMap<Key, Value>();
  return (key: Key, ...rest: Rest): Value => {
    const value = made.get(key) ?? make(key, ...rest);
    made.set(key, value);
    return value;
  };
}

export const userEntry = memoised((event: EventOf<'turn.started' | 'steer.applied'>) => {
  const content = event.input.map((part) => (part.type === 'text' ? { ...part, text: sendable(part.text) } : part));
  return said('user', event, content);
});

export const notedEntry = memoised((event: EventOf<'context.noted'>, windowTokens: number) =>
  notice(event, fitted(event.text, windowTokens)),
);

export const resultOf = memoised((event: EventOf<'tool.completed'>, windowTokens: number): Result => {
  const { status, output, images = [] } = event;
  const shown = sendable(fitted(output, windowTokens)) || '(no output)';
  const text = status === 'ok' ? shown : `[${status}] ${shown}`;
  const tokens = images.reduce((sum, image) => sum + tokensInImage(image), FRAMING_TOKENS + tokensIn(text));
  return { text, images, tokens };
});

/** The limit on a tool's output suits a large window; one result must not fill a small one. */
const fitted = (output: string, windowTokens: number): string =>
  clip(output, windowTokens / 4, 'too long for the context window; ask for a smaller part to see the rest');

const NO_RESULT: Result = { text: '[unknown] No result was recorded for this call.', images: [], tokens: 20 };

const replyOf = memoised((event: EventOf<'model.completed'>) => {
  const text = event.text.trim() ? sendable(event.text) : '';
  const calls = event.calls.map((call) => ({
    call,
    // A name that the model made up may be one that its provider refuses to be sent.
    name: call.name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed',
    json: JSON.stringify(call.arguments, (_, value) => (typeof value === 'string' ? value.toWellFormed() : value)),
  }));
  const sent = [text, event.echo ? event.reasoning : '', ...calls.map(({ name, json }) => name + json)];
  return { text, calls, tokens: sent.reduce((sum, part) => sum + tokensIn(part), FRAMING_TOKENS * (1 + calls.length)) };
});

/** Undefined for a reply that says nothing, which providers refuse to be sent. */
export function roundEntry(event: EventOf<'model.completed'>, results: Map<string, Result>): Round | undefined {
  const reply = replyOf(event);
  if (!reply.text && reply.calls.length === 0) return undefined;
  const calls = reply.calls.map(({ call, name, json }) => ({
    call,
    name,
    json,
    result: results.get(call.step) ?? NO_RESULT,
  }));
  const tokens = reply.tokens + sumTokens(calls.map(({ result }) => result));
  return { kind: 'round', event, text: reply.text, calls, tokens };
}
