import { CancellationScope, condition, defineSignal, log, setHandler, uuid4 } from '@temporalio/workflow';
import type { SignalName } from '../domain/errands.ts';
import { acceptSignal } from './activities.ts';
import { isAnnouncement, SIGNALS } from './signals.ts';

/** A signal only tells the loop to look at the journal again, so a lost, late or repeated one does no harm. */
export class Inbox {
  /** A signal has come since `markRead`. */
  hasNews = false;
  #unaccepted = 0;
  #lastAccepted: Promise<void> = Promise.resolve();
  #onCancel?: () => void;
  #workflowCancellation?: Error;

  constructor() {
    for (const name of SIGNALS) {
      setHandler(defineSignal<[unknown]>(name), (payload) => {
        if (isAnnouncement(payload)) this.#announce(name);
        else this.#accept(name, payload);
      });
    }
    CancellationScope.current().cancelRequested.catch((cancellation: Error) => {
      this.#workflowCancellation = cancellation;
      this.#accept('cancel', {});
    });
  }

  markRead(): void {
    this.hasNews = false;
  }

  /** Until there is news, or `ms` have passed. */
  async wait(ms?: number): Promise<void> {
    const news = () => this.hasNews;
    await (ms === undefined ? condition(news) : condition(news, Math.max(1, Math.ceil(ms))));
  }

  /** Until every signal that was sent by hand is in the journal, so that none is lost with this execution. */
  async drain(): Promise<void> {
    while (this.#unaccepted > 0) await this.#lastAccepted;
  }

  /** Runs `work` in a scope that a `cancel` signal cancels. */
  cancellably<T>(work: () => Promise<T>): Promise<T> {
    const scope = new CancellationScope();
    this.#onCancel = () => scope.cancel();
    return scope.run(work).finally(() => {
      this.#onCancel = undefined;
    });
  }

  throwIfWorkflowCancelled(): void {
    if (this.#workflowCancellation) throw this.#workflowCancellation;
  }

  #announce(name: SignalName): void {
    this.hasNews = true;
    if (name === 'cancel') this.#onCancel?.();
  }

  /** One at a time, to keep their order. */
  #accept(name: SignalName, payload: unknown): void {
    const fallbackId = uuid4();
    this.#unaccepted++;
    this.#lastAccepted = this.#lastAccepted.then(async () => {
      await CancellationScope.nonCancellable(() => acceptSignal(name, payload, fallbackId)).catch((error: unknown) =>
        log.warn('dropped a signal', { signal: name, error }),
      );
      this.#unaccepted--;
      this.#announce(name);
    });
  }
}
