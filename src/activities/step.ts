import { msLeft, outOfTime } from '../domain/budget.ts';
import type { Problem } from '../domain/errors.ts';
import type { Delta, NewEvent } from '../domain/events.ts';
import type { Run } from '../domain/steps.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { TurnState } from '../domain/task-state.ts';
import { throughOutages } from '../store/database.ts';
import type { Change } from '../store/journal.ts';
import type { OpenTask } from '../store/open-tasks.ts';
import type { Services } from './services.ts';

/** The step cannot go on in this run. The workflow starts a new one, if the turn still needs it. */
export class StepLost extends Error {}

/** The turn's outcome was settled while the step ran. */
export class TurnEnding extends Error {}

/** The first outcome stands: a turn that is being cancelled does not fail as well. */
export const failTurn = (turn: TurnState, error: Problem): NewEvent[] =>
  turn.ending ? [] : [{ type: 'turn.ending', outcome: { phase: 'FAILED', error } }];

/** One activity's hold on its task. Everything that it writes is fenced by its run's epoch. */
export class Step {
  readonly services: Services;
  readonly task: OpenTask;
  readonly run: Run;
  /** Called when the turn may have changed under the step. */
  onChange?: (turn: TurnState) => void;
  /** Work that would be left with an unknown outcome if the step let go of it. */
  unrepeatable?: Promise<unknown>;
  readonly #controller = new AbortController();
  #wakeUps = 0;

  constructor(services: Services, task: OpenTask, run: Run) {
    this.services = services;
    this.task = task;
    this.run = run;
  }

  /** Fires when the step should let go, whatever the reason. Stopping jobs is the end of the turn's business. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get record(): TaskRecord {
    return this.task.record;
  }

  get isCurrent(): boolean {
    const { epoch, turn } = this.record.state;
    return epoch === this.run.epoch && turn?.id === this.run.turn;
  }

  get turn(): TurnState {
    const { turn } = this.record.state;
    if (!turn || !this.isCurrent) throw new StepLost('The task has moved on to another run.');
    return turn;
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  /** `decide` may run more than once, also after its change was committed, and must then decline. */
  write<C extends Change>(decide: (turn: TurnState) => C | undefined | Promise<C | undefined>): Promise<C | undefined> {
    return throughOutages(this.signal, () => this.task.write(() => decide(this.turn)));
  }

  async fail(problem: Problem): Promise<void> {
    await this.write((turn) => (turn.ending ? undefined : { events: failTurn(turn, problem) }));
  }

  async failIfOutOfTime(): Promise<void> {
    if (msLeft(this.record) > 0) return;
    await this.write((turn) =>
      msLeft(this.record) > 0 ? undefined : { events: failTurn(turn, outOfTime(this.record)) },
    );
  }

  stream(delta: Delta): void {
    if (!this.signal.aborted) this.services.deltas.push(this.record.key, this.run.epoch, delta);
  }

  /** Wake-ups come in floods during an outage, and one look after the last of them is enough. */
  async wake(): Promise<void> {
    if (this.#wakeUps++ > 0) return;
    while (this.#wakeUps > 0) {
      const answered = this.#wakeUps;
      await this.look();
      this.#wakeUps -= answered;
    }
  }

  /** Catches up with what others wrote, and aborts the step if that ends it. */
  async look(): Promise<void> {
    try {
      await throughOutages(this.signal, () => this.task.refresh());
      await this.failIfOutOfTime();
      if (this.turn.ending) throw new TurnEnding();
      this.onChange?.(this.turn);
    } catch (error) {
      this.abort(error);
    }
  }
}
