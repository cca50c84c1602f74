// The stream is the difference between the message that the client holds and the message as it now stands.
// So a first answer, a replay and a continuation are one case, and all end in what `format=ui` gives.
import { isDeepStrictEqual } from 'node:util';
import { HoldfastError } from '../../domain/errors.ts';
import { type CallPart, type Chunk, isCall, isText, type TextPart, type UiMessage, type UiPart } from './protocol.ts';

export class ClientCopy {
  #parts: UiPart[];
  #metadata: UiMessage['metadata'];
  #stepIsOpen = false;

  constructor(parts: UiPart[]) {
    this.#parts = parts;
  }

  /** The chunks that turn the client's copy into `message`. */
  update({ id, metadata, parts }: UiMessage): Chunk[] {
    const chunks: Chunk[] = [];
    if (!this.#metadata) chunks.push({ type: 'start', messageId: id, messageMetadata: metadata });
    if (this.#withdraw(parts)) chunks.push({ type: 'reset-step' });
    for (const [index, part] of parts.entries()) {
      if (part !== this.#parts[index]) chunks.push(...this.#changes(this.#parts[index], part, String(index)));
    }
    if (this.#metadata && !isDeepStrictEqual(metadata, this.#metadata)) {
      chunks.push({ type: 'message-metadata', messageMetadata: metadata });
    }
    this.#parts = parts;
    this.#metadata = metadata;
    return chunks;
  }

  finishStep(): Chunk[] {
    const wasOpen = this.#stepIsOpen;
    this.#stepIsOpen = false;
    return wasOpen ? [{ type: 'finish-step' }] : [];
  }

  /** Empties the last step if it holds something that cannot grow into `parts`, and tells whether it did. */
  #withdraw(parts: UiPart[]): boolean {
    const stale = this.#parts.findIndex((held, index) => !this.#canGrow(held, parts[index]));
    if (stale < 0) return false;
    const lastStep = this.#parts.findLastIndex(({ type }) => type === 'step-start');
    if (stale <= lastStep) {
      throw new HoldfastError(
        'chat_out_of_step',
        "This message differs from the task's. Load the chat's messages again.",
      );
    }
    this.#parts = this.#parts.slice(0, lastStep + 1);
    return true;
  }

  #canGrow(held: UiPart, part: UiPart | undefined): boolean {
    if (held === part) return true;
    if (held.type !== part?.type) return false;
    if (isCall(held) && isCall(part)) return held.toolCallId === part.toolCallId;
    if (!isText(held) || !isText(part)) return true;
    if (held.state !== 'streaming') return part.state === 'done' && held.text === part.text;
    // Only the stream that began a text can add to it.
    return this.#metadata !== undefined && part.text.startsWith(held.text);
  }

  #changes(held: UiPart | undefined, part: UiPart, id: string): Chunk[] {
    if (isText(part)) return textChanges(held && isText(held) ? held : undefined, part, id);
    if (isCall(part)) return callChanges(held && isCall(held) ? held : undefined, part);
    if (held) return [];
    if (part.type !== 'step-start') return [part];
    const ending = this.finishStep();
    this.#stepIsOpen = true;
    return [...ending, { type: 'start-step' }];
  }
}

function textChanges(held: TextPart | undefined, { type, text, state }: TextPart, id: string): Chunk[] {
  if (held && held.state !== 'streaming') return [];
  const delta = text.slice(held?.text.length);
  return [
    ...(held ? [] : [{ type: `${type}-start`, id }]),
    ...(delta ? [{ type: `${type}-delta`, id, delta }] : []),
    ...(state === 'done' ? [{ type: `${type}-end`, id }] : []),
  ];
}

function callChanges(held: CallPart | undefined, part: CallPart): Chunk[] {
  const sent = held ? storyOf(held) : [];
  const story = storyOf(part);
  // The call itself is announced once.
  const firstNew = story.findIndex((chunk, index) => (index > 0 || !held) && !isDeepStrictEqual(chunk, sent[index]));
  return firstNew < 0 ? [] : story.slice(firstNew);
}

/** The chunks that take a call from nothing to where it stands. */
function storyOf(part: CallPart): Chunk[] {
  const { toolCallId, input, approval, providerExecuted, toolMetadata, output, preliminary, errorText } = part;
  const announce = { type: 'tool-input-available', toolCallId, toolName: part.type.slice('tool-'.length), input };
  // The SDK runs a client's tool on hearing of it, so a replay must not hand over one that has its answer.
  const story: Chunk[] = [{ ...announce, providerExecuted: true }];
  if (approval) {
    const { id: approvalId, requestReason, approved, reason } = approval;
    story.push({ type: 'tool-approval-request', toolCallId, approvalId, reason: requestReason });
    if (approved !== undefined) story.push({ type: 'tool-approval-response', approvalId, approved, reason });
  }
  const result = { toolCallId, providerExecuted, toolMetadata };
  if (part.state === 'input-available' && !providerExecuted) story.push({ ...announce, providerExecuted: false });
  if (part.state === 'output-available') story.push({ type: 'tool-output-available', ...result, output, preliminary });
  if (part.state === 'output-error') story.push({ type: 'tool-output-error', ...result, errorText });
  if (part.state === 'output-denied') story.push({ type: 'tool-output-denied', toolCallId });
  return story;
}
