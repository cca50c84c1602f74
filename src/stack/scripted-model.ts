// A Chat Completions server whose answers come from a function. It stands in for the provider in
// the demo, the tests and the benchmarks, so that everything else in them is real.
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { messageOf } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';

export interface ChatMessage {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string | { type: string; text?: string; image_url?: { url: string } }[] | null;
  tool_calls?: { id: string; type: 'function'; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

export interface ChatBody {
  model: string;
  messages: ChatMessage[];
  tools?: { type: 'function'; function: { name: string; description: string; parameters: unknown } }[];
}

export interface ScriptedRequest {
  body: ChatBody;
  headers: IncomingHttpHeaders;
  /** The names of the tools on offer. */
  tools: string[];
  /** The text of the last user message, which may be a steer or a notice. */
  lastUser: string;
  /** The tool results since that message, oldest first. */
  results: string[];
  /** Holdfast is asking for a summary, to compact the conversation. */
  summarising: boolean;
  /** Fires when the client goes away before the reply has ended. */
  readonly signal: AbortSignal;
}

/** A part of a streamed reply. A string is short for `{ text }`. */
type Piece =
  | string
  | {
      reasoning?: string;
      text?: string;
      /** Arguments given as a string are sent as they are. */
      calls?: { name: string; arguments?: Record<string, unknown> | string; id?: string }[];
      usage?: { input: number; output: number; cached?: number };
      /** By default `tool_calls` or `stop`. */
      finish?: string;
      /** Sent as it is. A reply with raw bytes gets no finish reason and no `[DONE]` added. */
      raw?: string | Uint8Array;
    };

interface HttpFailure {
  status: number;
  /** A string becomes the message of an OpenAI-style error; anything else is the JSON body. */
  error?: unknown;
  headers?: Record<string, string>;
}

/** An iterable holds the stream open until it ends. If it throws, the connection is cut. */
export type ScriptedReply = Piece | HttpFailure | AsyncIterable<Piece>;

/** A script that throws answers 400 with the error's message. */
export type Script = (request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedModel {
  /** The base URL, ending in /v1. */
  url: string;
  close(): Promise<void>;
}

export async function startScriptedModel(script: Script, { port = 0 } = {}): Promise<ScriptedModel> {
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    answer(script, request, response).catch((error) => {
      if (response.headersSent) response.socket?.destroySoon();
      else refuse(response, { status: 400, error: `The script failed: ${messageOf(error)}` });
    });
  });
  await once(server.listen({ port, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}

export function textOf({ content }: ChatMessage): string {
  return Array.isArray(content) ? content.flatMap((part) => part.text ?? []).join('\n\n') : (content ?? '');
}

async function answer(script: Script, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const reply = await script(describe((await json(request)) as ChatBody, request.headers, response));
  if (typeof reply === 'object' && 'status' in reply) return refuse(response, reply);

  const encoder = new ChunkEncoder();
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (typeof reply === 'object' && Symbol.asyncIterator in reply) {
    response.flushHeaders();
    for await (const piece of reply) {
      if (response.destroyed) return;
      if (!response.write(encoder.encode(piece))) await drained(response);
    }
  } else {
    response.cork();
    response.write(encoder.encode(reply));
  }
  response.end(encoder.ending());
}

function describe(body: ChatBody, headers: IncomingHttpHeaders, response: ServerResponse): ScriptedRequest {
  const since = body.messages.slice(body.messages.findLastIndex(({ role }) => role === 'user'));
  const gone = new AbortController();
  response.once('close', () => response.writableEnded || gone.abort());
  return {
    body,
    headers,
    tools: body.tools?.map((tool) => tool.function.name) ?? [],
    lastUser: since[0] ? textOf(since[0]) : '',
    results: since.filter(({ role }) => role === 'tool').map(textOf),
    summarising: body.messages.slice(0, 1).some((message) => textOf(message).startsWith('You summarise')),
    // Node makes a controller's signal on first use, and most scripts never ask.
    get signal() {
      return gone.signal;
    },
  };
}

function refuse(response: ServerResponse, { status, error = 'Scripted failure', headers }: HttpFailure): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify(typeof error === 'string' ? { error: { message: error } } : error));
}

function drained(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    const done = () => {
      response.off('drain', done).off('close', done);
      resolve();
    };
    response.on('drain', done).on('close', done);
  });
}

class ChunkEncoder {
  #calls = 0;
  #finish?: string;
  #raw = false;

  encode(piece: Piece): string | Uint8Array {
    if (typeof piece === 'string') return choice({ content: piece });
    if (piece.raw !== undefined) {
      this.#raw = true;
      return piece.raw;
    }
    const { reasoning, text, calls = [], usage, finish } = piece;
    this.#finish = finish ?? this.#finish;
    let frames = '';
    if (reasoning) frames += choice({ reasoning_content: reasoning });
    if (text) frames += choice({ content: text });
    for (const { id = newId('call'), name, arguments: given = {} } of calls) {
      const call = { name, arguments: typeof given === 'string' ? given : JSON.stringify(given) };
      frames += choice({ tool_calls: [{ index: this.#calls++, id, type: 'function', function: call }] });
    }
    if (usage) {
      const details = { cached_tokens: usage.cached ?? 0 };
      const counts = { prompt_tokens: usage.input, completion_tokens: usage.output, prompt_tokens_details: details };
      frames += frame({ choices: [], usage: counts });
    }
    return frames;
  }

  ending(): string {
    return this.#raw ? '' : `${choice({}, this.#finish ?? (this.#calls > 0 ? 'tool_calls' : 'stop'))}data: [DONE]\n\n`;
  }
}

const frame = (chunk: object): string => `data: ${JSON.stringify({ object: 'chat.completion.chunk', ...chunk })}\n\n`;

const choice = (delta: object, finish_reason: string | null = null): string =>
  frame({ choices: [{ index: 0, delta, finish_reason }] });
