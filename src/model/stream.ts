import { APIError } from 'openai';
import type { ModelConfig } from '../domain/config.ts';
import { headline } from '../domain/content.ts';
import { messageOf } from '../domain/errors.ts';
import type { ToolSpec } from '../domain/tools.ts';
import { readChunks } from './chunks.ts';
import { clientFor } from './client.ts';
import { ModelError } from './errors.ts';
import { providerFailure } from './failures.ts';
import { learnQuirk, quirksOf } from './quirks.ts';
import { type Reply, ReplyAssembler, type ReplyListener } from './reply-assembler.ts';
import type { Chunk, Message, RequestBody } from './wire.ts';

export type { Reply };

const MAX_EXPLANATION_CHARS = 2000;

type Hooks = ReplyListener & { signal: AbortSignal };

/** One model call. Rejects with a ModelError, or with the signal's reason; trying again is the caller's job. */
export async function streamReply(
  model: ModelConfig,
  prompt: { messages: Message[]; tools: ToolSpec[] },
  hooks: Hooks,
): Promise<Reply> {
  const client = clientFor(model);
  const quirks = quirksOf(model);
  const body = quirks.reduce((adapted, quirk) => quirk.adapt(adapted), requestBody(model, prompt));
  const reply = new ReplyAssembler(hooks, model.price);
  const watch = watchCall(model, hooks.signal);
  try {
    const response = await client.openStream(body, watch.signal);
    const done = await readChunks(response, (chunk) => {
      watch.heard();
      reply.add(chunk);
      const error = errorIn(chunk);
      if (error) throw providerFailure(error, { sentImages: hasImages(body) });
    }).catch((error) => {
      // Only the usage can be missing once the finish reason is in.
      if (error instanceof ModelError || !reply.finishReason) throw error;
    });
    hooks.signal.throwIfAborted();
    if (!done && !reply.finishReason) throw new ModelError('transient', 'ended its stream in mid-reply');
    return reply.finish();
  } catch (error) {
    hooks.signal.throwIfAborted();
    const { kind, message, retryAfterMs } = diagnose(watch.signal.reason ?? error, model, body);
    if (!reply.begun && learnQuirk(model, message, quirks)) return streamReply(model, prompt, hooks);
    const explanation = headline(client.redact(`Model "${model.alias}" ${message}`), MAX_EXPLANATION_CHARS);
    throw new ModelError(kind, explanation, { retryAfterMs, usage: reply.usage });
  } finally {
    watch.stop();
  }
}

function requestBody(model: ModelConfig, { messages, tools }: Parameters<typeof streamReply>[1]): RequestBody {
  const params: Record<string, unknown> = { stream_options: { include_usage: true }, ...model.params };
  // Providers refuse these without tools, and a summary is asked for without.
  const needless = tools.length > 0 ? [] : ['tool_choice', 'parallel_tool_calls'];
  return {
    ...Object.fromEntries(Object.entries(params).filter(([name, value]) => value !== null && !needless.includes(name))),
    model: model.model,
    stream: true,
    messages,
    ...(tools.length > 0 && { tools: tools.map(declare) }),
  };
}

/** Gemini refuses `$schema`, and OpenAI an object without `properties`. */
function declare({ name, description, parameters: { $schema: _, ...schema } }: ToolSpec) {
  return {
    type: 'function',
    function: { name, description, parameters: { type: 'object', properties: {}, ...schema } },
  };
}

/** Aborts when the caller does, or when no chunk has come for too long. Keep-alive comments are not chunks. */
function watchCall({ idle_timeout_s }: ModelConfig, caller: AbortSignal) {
  const controller = new AbortController();
  const abort = () => controller.abort(caller.reason);
  const timer = setTimeout(() => {
    const remedy = 'If it needs longer to think, raise its idle_timeout_s';
    controller.abort(new ModelError('transient', `sent nothing for ${idle_timeout_s} s. ${remedy}`));
  }, idle_timeout_s * 1000);
  if (caller.aborted) abort();
  else caller.addEventListener('abort', abort);
  return {
    signal: controller.signal,
    heard: () => timer.refresh(),
    stop() {
      clearTimeout(timer);
      caller.removeEventListener('abort', abort);
    },
  };
}

const errorIn = (chunk: Chunk): unknown =>
  chunk.object === 'error' ? chunk : chunk.error || chunk.choices?.[0]?.error || chunk.x_groq?.error;

const hasImages = ({ messages }: RequestBody): boolean => messages.some(({ content }) => Array.isArray(content));

/** The message goes on from the model's name. */
function diagnose(error: unknown, model: ModelConfig, body: RequestBody): ModelError {
  if (error instanceof ModelError) return error;
  if (error instanceof APIError && error.status) {
    return providerFailure(error.error, { status: error.status, headers: error.headers, sentImages: hasImages(body) });
  }
  const cause = error instanceof APIError && error.cause ? error.cause : error;
  const { code = '' } = cause as NodeJS.ErrnoException;
  const kind = /CERT|SIGNATURE|EPROTO/.test(code) ? 'fatal' : 'transient';
  const reason = code === 'ECONNRESET' ? 'the connection was cut' : messageOf(cause) || code;
  return new ModelError(kind, `at ${new URL(model.base_url).origin} gave no complete answer: ${reason}`);
}
