import { EventEmitter } from 'node:events';
import type { Database } from './database.ts';

/** A payload is a comma-separated list of task keys, except on `workers` and `relay`. */
export const CHANNEL = {
  /** A worker wrote events, and works on. */
  progress: 'holdfast_progress',
  /** A worker wrote events that end the turn or leave it to a person. */
  rest: 'holdfast_rest',
  /** Someone else wrote events, or deleted the task. */
  input: 'holdfast_input',
  deltas: 'holdfast_deltas',
  workers: 'holdfast_workers',
  relay: 'holdfast_relay',
} as const;

type Channel = (typeof CHANNEL)[keyof typeof CHANNEL];

/** Between them, these announce everything that is added to a journal. */
export const TASK_CHANNELS = [CHANNEL.progress, CHANNEL.rest, CHANNEL.input, CHANNEL.deltas];

const POLL_WHILE_DOWN_MS = 250;
/** A connection can die without a word. */
const POLL_WHILE_UP_MS = 5000;
const EVERYONE = Symbol('everyone');

/** Notifications carry no data and can be missed, so they only wake readers, who are also woken now and then. */
export class Listener {
  readonly #wakeUps = new EventEmitter().setMaxListeners(0);
  #poll?: NodeJS.Timeout;

  constructor(database: Database, channels: Channel[]) {
    this.#pollEvery(POLL_WHILE_DOWN_MS);
    void database.holdConnection(async (client, broken) => {
      client.on('notification', ({ channel, payload = '' }) => {
        for (const subject of payload.split(',')) this.#wakeUps.emit(`${channel}:${subject}`);
      });
      await client.query(channels.map((channel) => `listen ${channel}`).join(';'));
      this.#pollEvery(POLL_WHILE_UP_MS);
      await broken;
      this.#pollEvery(POLL_WHILE_DOWN_MS);
    });
  }

  /** Returns the function that unsubscribes. */
  subscribe(channels: Channel[], subject: number | string, wake: () => void): () => void {
    return this.#on([EVERYONE, ...channels.map((channel) => `${channel}:${subject}`)], wake);
  }

  /** Only for real notifications without a subject: for a reader that does its own polling. */
  onNotice(channel: Channel, wake: () => void): () => void {
    return this.#on([`${channel}:`], wake);
  }

  #on(names: (string | symbol)[], wake: () => void): () => void {
    for (const name of names) this.#wakeUps.on(name, wake);
    return () => {
      for (const name of names) this.#wakeUps.off(name, wake);
    };
  }

  /** Yields at once, and then whenever the subject may have changed since the last time, until `signal` fires. */
  async *changes(
    channels: Channel[],
    subject: number | string,
    signal: AbortSignal,
    atLeastEveryMs?: number,
  ): AsyncGenerator<void> {
    let changed = true;
    let resume = () => {};
    const wake = () => {
      changed = true;
      resume();
    };
    const unsubscribe = this.subscribe(channels, subject, wake);
    const timer = atLeastEveryMs ? setInterval(wake, atLeastEveryMs) : undefined;
    signal.addEventListener('abort', wake);
    try {
      while (!signal.aborted) {
        changed = false;
        yield;
        if (!changed) await new Promise<void>((resolve) => (resume = resolve));
      }
    } finally {
      signal.removeEventListener('abort', wake);
      clearInterval(timer);
      unsubscribe();
    }
  }

  #pollEvery(ms: number): void {
    clearInterval(this.#poll);
    this.#poll = setInterval(() => this.#wakeUps.emit(EVERYONE), ms).unref();
    this.#wakeUps.emit(EVERYONE);
  }
}
