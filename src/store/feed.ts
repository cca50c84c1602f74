// Follows tasks' journals for any number of readers, with one query for all that are waiting.
import type { TaskEvent } from '../domain/events.ts';
import { type Db, throughOutages } from './database.ts';
import { readAfter } from './events.ts';

/** A reader holds at most one batch, however slowly it reads. */
export const BATCH_EVENTS = 100;

interface Reader {
  key: number;
  cursor: number;
  resolve(events: TaskEvent[] | undefined): void;
  reject(error: unknown): void;
}

export class Feed {
  readonly #db: Db;
  #waiting: Reader[] = [];
  #reading = false;

  constructor(db: Db) {
    this.#db = db;
  }

  /** The next batch after `cursor`, which may be empty. Undefined if the task is gone. */
  read(key: number, cursor: number, signal: AbortSignal): Promise<TaskEvent[] | undefined> {
    return throughOutages(
      signal,
      () =>
        new Promise((resolve, reject) => {
          this.#waiting.push({ key, cursor, resolve, reject });
          if (!this.#reading) void this.#readWhileWanted();
        }),
    );
  }

  async #readWhileWanted(): Promise<void> {
    this.#reading = true;
    while (this.#waiting.length > 0) {
      // Readers that one notification woke join the same query.
      await new Promise(setImmediate);
      const readers = this.#waiting;
      this.#waiting = [];
      try {
        const batches = await readAfter(this.#db, readers, BATCH_EVENTS);
        for (const [index, { resolve }] of readers.entries()) resolve(batches[index]);
      } catch (error) {
        for (const { reject } of readers) reject(error);
      }
    }
    this.#reading = false;
  }
}
