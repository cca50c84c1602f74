import { isDeepStrictEqual } from 'node:util';
import { fold, type Holdfast } from '../../src/client/index.ts';
import type { StreamEvent } from '../../src/domain/events.ts';
import type { Turn } from '../../src/domain/views.ts';
import { committedTwice, uniqueName } from './check-task.ts';
import type { Dice } from './dice.ts';

/** Follows a task's stream as a front end would, and judges what it shows on the way. */
export class Viewer {
  turns: Turn[] = [];
  reconnections = 0;
  readonly #report: (violation: string) => void;
  readonly #commits = new Set<string>();
  #cursor?: number;

  constructor(report: (violation: string) => void) {
    this.#report = report;
  }

  /** With `whims` it also hangs up by itself, and then either goes on from its cursor or reloads. */
  async follow(client: Holdfast, id: string, signal: AbortSignal, whims?: Dice) {
    const onConnection = ({ connected }) => (this.reconnections += Number(!connected));
    while (!signal.aborted) {
      for await (const event of client.events(id, { after: this.#cursor, signal, onConnection })) {
        this.#take(event);
        if (whims?.chance(0.02)) break;
      }
      if (signal.aborted) return;
      this.reconnections++;
      if (whims?.chance(0.3)) this.#cursor = undefined;
    }
  }

  shows(turns: Turn[]) {
    return isDeepStrictEqual(this.turns, turns);
  }

  #take(event: StreamEvent) {
    if ('seq' in event) {
      if (event.seq <= (this.#cursor ?? -1)) this.#report(`stream: event ${event.seq} after ${this.#cursor}`);
      this.#cursor = event.seq;
    }
    // A task with such a journal may never come to rest and be checked.
    const name = uniqueName(event);
    if (this.#commits.has(name)) this.#report(committedTwice(name));
    if (name) this.#commits.add(name);

    const parts = this.turns.at(-1)?.parts ?? [];
    if (event.type === 'model.completed') this.#compare(parts.find(({ partial }) => partial)?.text, event.text);
    if (event.type === 'tool.completed' && event.status === 'ok') {
      this.#compare(parts.find(({ step }) => step === event.step)?.output, event.output);
    }
    this.turns = fold(this.turns, event);
  }

  /** A commit replaces what was streamed, and would hide a gap or a repeat in it. */
  #compare(streamed: string | undefined, committed: string) {
    if (committed.startsWith(streamed ?? '')) return;
    this.#report(`stream: showed ${JSON.stringify(streamed)} of ${JSON.stringify(committed)}`);
  }
}
