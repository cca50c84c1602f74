import { ApiError } from '../client/index.ts';
import { HoldfastError, messageOf } from '../domain/errors.ts';
import { MAX_LIVE_OUTPUT_CHARS } from '../domain/limits.ts';
import type { Answer, Claim, RelayedCall, Work } from '../domain/relay.ts';
import type { FileIntent } from '../domain/tools.ts';
import type { Link } from './link.ts';
import { type Machine, perform, prepare } from './perform.ts';

type Send = <T>(report: object) => Promise<T>;

/** The calls that this client has in hand. Letting go of one leaves its command running, for the next client. */
export class Calls {
  readonly #inHand = new Map<number, { letGo: AbortController; over: Promise<void> }>();
  readonly #machine: Machine;
  readonly #link: Link;
  readonly #onResult: (call: RelayedCall, answer: Answer) => void;
  /** Clean-ups, and calls that are being let go. What comes after them must not overtake them. */
  #ahead: Promise<unknown> = Promise.resolve();

  constructor(machine: Machine, link: Link, onResult: (call: RelayedCall, answer: Answer) => void) {
    this.#machine = machine;
    this.#link = link;
    this.#onResult = onResult;
  }

  get keys(): number[] {
    return [...this.#inHand.keys()];
  }

  take({ calls, dropped }: Pick<Work, 'calls' | 'dropped'>): void {
    for (const key of dropped) {
      const held = this.#inHand.get(key);
      this.#inHand.delete(key);
      held?.letGo.abort();
      this.#ahead = this.#ahead.then(() => held?.over);
    }
    for (const { key, call } of calls) {
      const letGo = new AbortController();
      const over = this.#ahead
        .then(() => this.#handle(key, call, letGo.signal))
        // The call was withdrawn, or is another client's now. If anyone still waits for it, it is offered again.
        .catch(() => {})
        .finally(() => letGo.signal.aborted || this.#inHand.delete(key));
      this.#inHand.set(key, { letGo, over });
      if (isCleanUp(call)) this.#ahead = over;
    }
  }

  /** Resolves once the clean-ups in hand are done. */
  async cleanedUp(): Promise<void> {
    await this.#ahead;
  }

  letGoOfAll(): void {
    this.take({ calls: [], dropped: this.keys });
  }

  async #handle(key: number, call: RelayedCall, signal: AbortSignal): Promise<void> {
    const send: Send = (report) => this.#link.deliver(`calls/${key}`, report, signal);
    const prepared = prepare(this.#machine, call);
    await prepared.catch(() => {});
    const claim = await send<Claim>({ type: 'claim' });
    const output = new LiveOutput(send, claim.output_chars);
    const hooks = { signal, output: output.add, recordIntent: (intent: FileIntent) => recordIntent(send, intent) };
    const resumed = call.method === 'run' && claim.intent ? withIntent(call, claim.intent) : call;
    const answer = await prepared
      .then(() => perform(this.#machine, resumed, hooks))
      .then((value) => ({ value }), failure);
    await output.sent;
    await send({ type: 'answer', answer }).catch((error) => {
      // An answer that the API cannot take would have the call offered for ever.
      if (!(error instanceof ApiError)) throw error;
      return send({ type: 'answer', answer: failure(error) });
    });
    this.#onResult(call, answer);
  }
}

export const isCleanUp = ({ method }: RelayedCall): boolean => method === 'close' || method === 'removeTask';

const withIntent = (call: RelayedCall & { method: 'run' }, intent: FileIntent): RelayedCall => ({
  ...call,
  request: { ...call.request, intent },
});

const failure = (error: unknown): Answer => ({
  error: error instanceof HoldfastError ? error.problem : { code: 'local_error', message: messageOf(error) },
});

/** Waits for a worker to record it, also while none is there. */
async function recordIntent(send: Send, intent: FileIntent): Promise<void> {
  while (!(await send<{ recorded: boolean }>({ type: 'intent', intent })).recorded);
}

/** Sends a call's output in order, one request at a time, leaving out what earlier clients have sent. */
class LiveOutput {
  sent: Promise<unknown> = Promise.resolve();
  readonly #send: Send;
  #text = '';
  #offset: number;

  constructor(send: Send, offset: number) {
    this.#send = send;
    this.#offset = offset;
  }

  readonly add = (text: string): void => {
    if (this.#text.length >= MAX_LIVE_OUTPUT_CHARS) return;
    this.#text += text;
    // The result holds the output too, so the call does not depend on this getting through.
    this.sent = this.sent.then(() => this.#flush()).catch(() => {});
  };

  async #flush(): Promise<void> {
    const text = this.#text.slice(this.#offset);
    if (!text) return;
    await this.#send({ type: 'output', offset: this.#offset, text });
    this.#offset += text.length;
  }
}
