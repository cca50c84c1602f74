// Builds the request's messages. Between compactions each request starts with the one before it,
// byte for byte, so that the provider's cache hits.
import type { Content, Image } from '../domain/content.ts';
import type { ToolSpec } from '../domain/tools.ts';
import type { ImageRef } from '../domain/views.ts';
import { portableCallId } from './call-ids.ts';
import { isSummarisable, type Journal, readConversation } from './conversation.ts';
import { type Entry, memoised, noticeText, type Round } from './entries.ts';
import { MODEL_ERROR_CODES } from './errors.ts';
import type { ContentPart, Message } from './wire.ts';

export interface PromptInputs extends Journal {
  loadImage(id: string): Promise<Image>;
}

export interface Prompt {
  messages: Message[];
  tools: ToolSpec[];
  estimatedTokens: number;
  /** The part of the estimate that is the system prompt and the tools. */
  fixedTokens: number;
  /** It holds something that a summary could replace. */
  compactable: boolean;
}

export async function buildPrompt(inputs: PromptInputs): Promise<Prompt> {
  const conversation = readConversation(inputs);
  const { system, summary, entries, tools, tokens, fixedTokens } = conversation;
  const shown = summary ? [summary, ...entries] : entries;
  const messages: Message[] = [{ role: 'system', content: system }];
  const imagesFrom = firstSeqWithImages(inputs);
  const usedIds = new Set<string>();

  for (const [index, entry] of shown.entries()) {
    if (entry.kind === 'round') messages.push(...roundMessages(entry, inputs.model.alias, usedIds));
    const content = entry.kind === 'round' ? afterRound(entry, shown[index + 1]) : entry.content;
    const [first] = content;
    if (content.length === 1 && first?.type === 'text') messages.push({ role: 'user', content: first.text });
    else if (first) messages.push(await userMessage(content, entry.event.seq >= imagesFrom, inputs));
  }
  const compactable = entries.some((entry) => isSummarisable(entry, conversation));
  return { messages, tools, estimatedTokens: tokens, fixedTokens, compactable };
}

/** Images that a provider has rejected once stay out, and later ones get their own chance. */
function firstSeqWithImages({ model, events }: PromptInputs): number {
  if (!model.vision) return Number.POSITIVE_INFINITY;
  let suspected = 0;
  let proven = 0;
  for (const event of events) {
    if (event.type === 'model.completed') proven = suspected;
    if (event.type !== 'model.failed') continue;
    if (event.error.code === MODEL_ERROR_CODES.image_rejected) suspected = event.seq;
    // The request was refused without its images too, so they were not to blame.
    if (event.error.code === MODEL_ERROR_CODES.fatal) suspected = proven;
  }
  return suspected;
}

function roundMessages({ event, text, calls }: Round, alias: string, usedIds: Set<string>): Message[] {
  const own = event.model === alias;
  const reply: Message = { ...(own && event.echo), role: 'assistant', content: text || null };
  const results: Message[] = [];
  for (const { call, name, json, result } of calls) {
    // A model's own ids are kept where they can be: some models read meaning from them.
    const id = own && !usedIds.has(call.id) && /^[!-~]+$/.test(call.id) ? call.id : substituteId(call);
    usedIds.add(id);
    reply.tool_calls ??= [];
    reply.tool_calls.push({ ...(own && call.echo), id, type: 'function', function: { name, arguments: json } });
    results.push({ role: 'tool', tool_call_id: id, content: result.text });
  }
  return [reply, ...results];
}

const substituteId = memoised((call: { step: string }) => portableCallId(call.step));

/** What must follow a round: its tools' images, which a tool message cannot hold, or a cue to go on. */
function afterRound({ event, calls }: Round, next: Entry | undefined): Content {
  if (calls.length > 0) {
    return calls.flatMap(({ name, result }, index): Content => {
      if (result.images.length === 0) return [];
      const label = noticeText(`From the result of call ${index + 1} (${name}):`);
      return [{ type: 'text', text: label }, ...result.images.map((image) => ({ type: 'image' as const, image }))];
    });
  }
  if (next && next.kind !== 'round') return [];
  const cue = event.cut ? 'Your reply was cut off. Go on from where it stopped.' : 'Go on, and finish the request.';
  return [{ type: 'text', text: noticeText(cue) }];
}

async function userMessage(content: Content, withImages: boolean, inputs: PromptInputs): Promise<Message> {
  if (withImages && content.some(({ type }) => type === 'image')) {
    const parts = content.map((part) => (part.type === 'text' ? part : imagePart(part.image, inputs)));
    return { role: 'user', content: await Promise.all(parts) };
  }
  const leftOut = '[An image is left out here: this model cannot view it.]';
  return { role: 'user', content: content.map((part) => (part.type === 'text' ? part.text : leftOut)).join('\n\n') };
}

const loadedImages = new WeakMap<ImageRef, ContentPart>();

async function imagePart(image: ImageRef, { loadImage }: PromptInputs): Promise<ContentPart> {
  const loaded = loadedImages.get(image);
  if (loaded) return loaded;
  const { media_type, base64 } = await loadImage(image.id);
  const part: ContentPart = { type: 'image_url', image_url: { url: `data:${media_type};base64,${base64}` } };
  loadedImages.set(image, part);
  return part;
}
