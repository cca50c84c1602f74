// A turn as an assistant message. The fold says what its parts hold; this adds the steps, and an order in which
// parts are only ever appended, since a stream cannot insert one.
import { saidIn } from '../../domain/content.ts';
import type { EventOf, TaskEvent } from '../../domain/events.ts';
import { fold } from '../../domain/fold.ts';
import { isActive } from '../../domain/phases.ts';
import type { ImageRef, ToolPart, Turn } from '../../domain/views.ts';
import { callPart, isOpen } from './call-part.ts';
import { callIdOf } from './ids.ts';
import { isCall, type TextPart, type UiMessage, type UiPart } from './protocol.ts';

export class Answer {
  readonly #task: string;
  readonly #turn: Turn;
  readonly #committed: UiPart[] = [];
  /** The calls that are shown and have no result yet. */
  readonly #open = new Map<string, ToolPart>();
  /** The pending decisions, each with the step that it holds up. */
  readonly #waiting = new Map<string, string>();

  constructor(task: string, start: EventOf<'turn.started'>) {
    this.#task = task;
    this.#turn = { id: start.turn, phase: start.phase, request: saidIn(start.input), parts: [], run: 0 };
  }

  get message(): UiMessage {
    const { id, phase, parts } = this.#turn;
    const last = parts.at(-1);
    const error = last?.type === 'error' ? { code: last.code, message: last.message } : null;
    const streaming = parts.flatMap((part) => ('partial' in part ? [part] : []));
    const live = streaming.map((part, index) =>
      textPart(part.type, part.text, this.#committed.length + index, part === last ? 'streaming' : 'done'),
    );
    return { id, role: 'assistant', metadata: { phase, error }, parts: this.#committed.concat(live) };
  }

  /** Nothing more will happen unless a person acts. */
  get isAtRest(): boolean {
    const { phase } = this.#turn;
    if (!phase.startsWith('WAITING')) return !isActive(phase);
    const heldUp = [...this.#waiting].flat();
    return [...this.#open.keys()].every((step) => heldUp.includes(step));
  }

  apply(event: TaskEvent): void {
    if (event.turn !== this.#turn.id || event.type === 'turn.started') return;
    fold([this.#turn], event);
    switch (event.type) {
      case 'model.started':
        this.#startStep();
        break;
      case 'model.completed':
        for (const type of ['reasoning', 'text'] as const) {
          if (event[type]) this.#committed.push(textPart(type, event[type], this.#committed.length, 'done'));
        }
        break;
      case 'steer.applied':
        this.#addSteer(event);
        break;
      case 'decision.requested':
        this.#ask(event);
        break;
      case 'decision.resolved':
        this.#waiting.delete(event.id);
        this.#settleForSubagent(event.id, event.answer);
        this.#showCall(event.step);
        break;
      case 'tool.completed':
        for (const [id, step] of this.#waiting) {
          if (step !== event.step) continue;
          this.#waiting.delete(id);
          this.#settleForSubagent(id);
        }
        this.#showCall(event.step);
        break;
      case 'tool.started':
      case 'tool.delta':
        this.#showCall(event.step);
        break;
    }
  }

  /** A second attempt takes the step that the first left empty. */
  #startStep(): void {
    if (this.#committed.at(-1)?.type !== 'step-start') this.#committed.push({ type: 'step-start' });
  }

  #addSteer({ id, input }: EventOf<'steer.applied'>): void {
    const parts = input.map((part) =>
      part.type === 'text'
        ? part
        : { type: 'file' as const, mediaType: part.image.media_type, url: this.#urlOf(part.image) },
    );
    this.#committed.push({ type: 'steering-message', id, parts });
  }

  #ask({ decision }: EventOf<'decision.requested'>): void {
    const { id, step, name, subagent } = decision;
    this.#waiting.set(id, step);
    if (subagent) {
      // The SDK sends answers once all calls of the last step have one, which the spawning call cannot.
      this.#startStep();
      const call = { id, step: callIdOf(decision), name, arguments: decision.arguments, decision };
      this.#show({ type: 'tool', ...call, status: 'pending' });
    } else {
      this.#showCall(step);
    }
  }

  #settleForSubagent(id: string, answer?: EventOf<'decision.resolved'>['answer']): void {
    const call = this.#open.get(id);
    if (!call?.decision) return;
    const output = answer ? 'Passed on to the subagent.' : 'The subagent is no longer waiting for this.';
    this.#show({ ...call, decision: { ...call.decision, answer }, status: answer ? 'ok' : 'cancelled', output });
  }

  /** A call appears once it is taken up. Shown sooner, it would keep the SDK from sending the approval ahead of it. */
  #showCall(step: string): void {
    const call = this.#turn.parts.findLast((part) => part.type === 'tool' && part.step === step);
    if (call?.type === 'tool') this.#show(call);
  }

  #show(call: ToolPart): void {
    const parts = this.#committed;
    const index = this.#open.has(call.step)
      ? parts.findLastIndex((part) => isCall(part) && part.toolCallId === call.step)
      : parts.length;
    const earlier = parts[index];
    parts[index] = callPart(call, earlier && isCall(earlier) ? earlier : undefined, (image) => this.#urlOf(image));
    if (isOpen(call)) this.#open.set(call.step, call);
    else this.#open.delete(call.step);
  }

  #urlOf(image: ImageRef): string {
    return `/v1/tasks/${this.#task}/images/${image.id}`;
  }
}

/** The SDK keeps a chunk's id on a reasoning part, and not on a text part. */
const textPart = (type: TextPart['type'], text: string, index: number, state: TextPart['state']): TextPart =>
  type === 'reasoning' ? { type, id: String(index), text, state } : { type, text, state };
