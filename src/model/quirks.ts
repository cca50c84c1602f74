// Some servers refuse requests that others need, and a URL does not tell which server is behind it.
// So a request goes out in the common form, and is reshaped only for a model that has complained.
import type { ModelConfig } from '../domain/config.ts';
import { portableCallId } from './call-ids.ts';
import type { ContentPart, Message, RequestBody } from './wire.ts';

interface Quirk {
  complaint: RegExp;
  adapt(body: RequestBody): RequestBody;
}

const onMessages = (change: (messages: Message[]) => Message[]) => (body: RequestBody) => ({
  ...body,
  messages: change(body.messages),
});

const onReplies = (change: (reply: Extract<Message, { role: 'assistant' }>) => Message) =>
  onMessages((messages) => messages.map((message) => (message.role === 'assistant' ? change(message) : message)));

const QUIRKS: Quirk[] = [
  {
    // Mistral, older Azure API versions
    complaint: /stream_options/,
    adapt: ({ stream_options: _, ...body }) => body,
  },
  {
    // OpenAI's newer models take tools only with reasoning off. An effort that the operator chose is not overruled.
    complaint: /set reasoning_effort to 'none'/,
    adapt: (body) => ({ reasoning_effort: 'none', ...body }),
  },
  {
    // Gemma's chat templates
    complaint: /system role not supported|developer instruction is not enabled/i,
    adapt: onMessages((messages) =>
      alternate(messages.map((message) => (message.role === 'system' ? { ...message, role: 'user' } : message))),
    ),
  },
  {
    // Mistral, and many chat templates under vLLM and llama.cpp
    complaint: /roles must alternate|role 'user' after role 'tool'|successive user or assistant/i,
    adapt: onMessages(alternate),
  },
  {
    // Mistral; OpenAI takes 40 characters at most
    complaint: /tool.call.ids?\b.{0,120}(length (of )?9|9 char)|tool_calls\[\d+\]\.id'?: string too long/i,
    adapt: onMessages((messages) => messages.map(withPortableIds)),
  },
  {
    // Servers that stream reasoning but refuse it as input
    complaint: /\breasoning(_content|_details)?\b.{0,60}(unsupported|not (permitted|allowed))/i,
    adapt: onReplies(({ role, content, tool_calls }) => ({ role, content, tool_calls })),
  },
  {
    // DeepSeek and Kimi, about a reply that was interrupted or had no reasoning
    complaint: /reasoning_content.{0,60}(passed back|is missing)|missing .?reasoning_content/i,
    adapt: onReplies((reply) => ({ reasoning_content: ' ', ...reply })),
  },
];

/** The quirks that a model has shown since this process started. */
const shown = new WeakMap<ModelConfig, Quirk[]>();

export const quirksOf = (model: ModelConfig): Quirk[] => shown.get(model) ?? [];

/** Tells whether the complaint names a quirk that the rejected request had not allowed for. */
export function learnQuirk(model: ModelConfig, complaint: string, allowedFor: Quirk[]): boolean {
  const found = QUIRKS.find((quirk) => !allowedFor.includes(quirk) && quirk.complaint.test(complaint));
  if (!found) return false;
  const known = [...quirksOf(model), found];
  const inOrder = QUIRKS.filter((quirk) => known.includes(quirk));
  shown.set(model, inOrder);
  return true;
}

/** Joins user messages that follow each other, and puts a reply between a tool's result and a user message. */
function alternate(messages: Message[]): Message[] {
  const result: Message[] = [];
  for (const message of messages) {
    const last = result.at(-1);
    if (message.role === 'user' && last?.role === 'user') {
      result[result.length - 1] = { role: 'user', content: join(last.content, message.content) };
      continue;
    }
    if (message.role === 'user' && last?.role === 'tool') result.push({ role: 'assistant', content: 'Noted.' });
    result.push(message);
  }
  return result;
}

function join(...contents: (string | ContentPart[])[]): string | ContentPart[] {
  if (contents.every((content) => typeof content === 'string')) return contents.join('\n\n');
  return contents.flatMap((content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content));
}

function withPortableIds(message: Message): Message {
  if (message.role === 'tool') return { ...message, tool_call_id: portableCallId(message.tool_call_id) };
  if (message.role !== 'assistant') return message;
  return { ...message, tool_calls: message.tool_calls?.map((call) => ({ ...call, id: portableCallId(call.id) })) };
}
