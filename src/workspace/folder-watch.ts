import { type FSWatcher, watch } from 'node:fs';

/** Changes made on another host of a shared volume raise no event. */
const RECHECK_MS = 500;

/** Wakes a loop when a folder changes or a signal aborts. Nothing is missed between two calls of `next`. */
export class FolderWatch {
  readonly #timer = setInterval(() => this.notice(), RECHECK_MS);
  readonly #signal?: AbortSignal;
  #watcher?: FSWatcher;
  #noticed = false;
  #failure?: unknown;
  #wake?: () => void;

  constructor(folder: string, signal?: AbortSignal) {
    this.#signal = signal;
    signal?.addEventListener('abort', this.notice);
    try {
      this.#watcher = watch(folder, this.notice).on('error', this.notice);
    } catch {
      // The system has run out of watches, or the folder is gone. The timer still runs.
    }
  }

  readonly notice = (): void => {
    this.#noticed = true;
    this.#wake?.();
  };

  readonly fail = (error: unknown): void => {
    this.#failure = error;
  };

  async next(): Promise<void> {
    if (!this.#noticed) {
      await new Promise<void>((wake) => {
        this.#wake = wake;
      });
    }
    this.#noticed = false;
    if (this.#failure) throw this.#failure;
  }

  close(): void {
    clearInterval(this.#timer);
    this.#watcher?.close();
    this.#signal?.removeEventListener('abort', this.notice);
  }
}
