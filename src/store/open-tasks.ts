// A worker's copy of the tasks that it is running, so that a round costs the same however long the task is:
// writes need no read before them, and the model's context grows by the events just written.
import type { JournalEvent } from '../domain/events.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { Db } from './database.ts';
import { readEvents } from './events.ts';
import { type Change, tryAppend, type Written } from './journal.ts';
import { findTask } from './tasks.ts';

const KEPT_IDLE_MS = 20_000;

export class TaskDeleted extends Error {
  constructor(id: string) {
    super(`Task ${id} was deleted`);
  }
}

/** Gives the change to make, if any. It runs again on the fresh record when another writer got in first. */
type Decide<C> = (task: TaskRecord) => C | undefined | Promise<C | undefined>;

interface Writer {
  db: Db;
  worker: string;
  onWritten(written: Written): void;
}

export class OpenTask {
  /** May be behind Postgres. */
  record: TaskRecord;
  /** The journal from the start of the model's context up to `record`. */
  events: JournalEvent[] = [];
  usedAt = Date.now();
  readonly #writer: Writer;
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(writer: Writer, record: TaskRecord) {
    this.#writer = writer;
    this.record = record;
  }

  static async load(writer: Writer, id: string): Promise<OpenTask> {
    const record = await findTask(writer.db, id);
    if (!record) throw new TaskDeleted(id);
    const task = new OpenTask(writer, record);
    task.events = await readEvents(writer.db, record.key, { from: record.state.context_from, to: record.seq });
    return task;
  }

  /** Tells whether anything had changed. */
  refresh(): Promise<boolean> {
    return this.#inTurn(() => this.#refresh());
  }

  /** Whatever `decide` does, write, decline or throw, stands only if the record it saw was the current one. */
  write<C extends Change>(decide: Decide<C>, as: 'worker' | 'outsider' = 'worker'): Promise<C | undefined> {
    return this.#inTurn(async () => {
      for (;;) {
        let change: C | undefined;
        try {
          change = await decide(this.record);
        } catch (error) {
          if (await this.#refresh()) continue;
          throw error;
        }
        if (change && (await this.#append(change, as))) return change;
        if (!(await this.#refresh())) return undefined;
      }
    });
  }

  async #append(change: Change, as: 'worker' | 'outsider'): Promise<boolean> {
    const { db, worker, onWritten } = this.#writer;
    const written = await tryAppend(db, this.record, change, as === 'worker' ? worker : undefined);
    if (!written) return false;
    this.#advance(written.task, written.events);
    onWritten(written);
    return true;
  }

  async #refresh(): Promise<boolean> {
    const { db } = this.#writer;
    const known = this.record;
    const record = await findTask(db, known.id);
    if (!record) throw new TaskDeleted(known.id);
    const sameJournal = record.key === known.key && record.state.rewinds === known.state.rewinds;
    const changed = !sameJournal || record.version !== known.version;
    const from = Math.max(record.state.context_from, sameJournal ? known.seq + 1 : 0);
    const events = changed ? await readEvents(db, record.key, { from, to: record.seq }) : [];
    if (!sameJournal) this.events = [];
    this.#advance(record, events);
    return changed;
  }

  #advance(record: TaskRecord, events: JournalEvent[]): void {
    const { context_from } = record.state;
    const kept =
      context_from === this.record.state.context_from
        ? this.events
        : this.events.filter(({ seq }) => seq >= context_from);
    this.events = events.length > 0 ? kept.concat(events) : kept;
    this.record = record;
  }

  /** Calls that run side by side share this object, and would only make each other's writes fail. */
  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }
}

export class OpenTasks {
  readonly #writer: Writer;
  readonly #byId = new Map<string, OpenTask>();

  constructor(writer: Writer) {
    this.#writer = writer;
    setInterval(() => this.#dropIdle(), KEPT_IDLE_MS / 2).unref();
  }

  async open(id: string): Promise<OpenTask> {
    const task = this.#byId.get(id) ?? (await OpenTask.load(this.#writer, id));
    task.usedAt = Date.now();
    this.#byId.set(id, task);
    return task;
  }

  #dropIdle(): void {
    for (const [id, { usedAt }] of this.#byId) if (usedAt < Date.now() - KEPT_IDLE_MS) this.#byId.delete(id);
  }
}
