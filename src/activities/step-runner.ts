// Runs the steps of a worker, and keeps each in touch with the world: Temporal hears that it lives,
// Postgres that its time counts, and the step itself of a cancel, a steer, a deadline or a shutdown.
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { msLeft, presumedAliveAt } from '../domain/budget.ts';
import { PULSE_MS } from '../domain/clock.ts';
import { HoldfastError, messageOf, WorkspaceUnavailable } from '../domain/errors.ts';
import { FAILURE, type Receipt, type Run } from '../domain/steps.ts';
import { throughOutages } from '../store/database.ts';
import { CHANNEL } from '../store/listener.ts';
import { TaskDeleted } from '../store/open-tasks.ts';
import { pulseTasks } from '../store/tasks.ts';
import type { Services } from './services.ts';
import { Step, StepLost, TurnEnding } from './step.ts';

/** On its own timer: a step that is waiting is still alive. */
export async function heartbeating<T>(work: () => Promise<T>): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(), PULSE_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

export class StepRunner {
  readonly #services: Services;
  readonly #running = new Set<Step>();
  #handOver?: ApplicationFailure;
  #pulsing = false;

  constructor(services: Services) {
    this.#services = services;
    setInterval(() => void this.#pulse(), PULSE_MS).unref();
  }

  /** Answers `whenEnding` if the turn's outcome is settled before `body` is done. */
  async run<T extends object>(
    run: Run,
    whenEnding: NoInfer<T>,
    body: (step: Step) => Promise<T>,
  ): Promise<T & Receipt> {
    try {
      return await heartbeating(async () => {
        const step = await this.#open(run);
        const result = await this.#attend(step, whenEnding, body);
        return { ...result, seq: step.record.seq };
      });
    } catch (error) {
      throw this.#failureFor(run, error);
    }
  }

  async waitForUnrepeatable(timeoutMs: number): Promise<void> {
    await Promise.race([Promise.allSettled([...this.#running].map((step) => step.unrepeatable)), sleep(timeoutMs)]);
  }

  /** Makes every step let go, now and from now on, so that other workers take their tasks. */
  handOver(): void {
    const message = `Worker ${this.#services.workerId} was stopped and handed the task over.`;
    this.#handOver = ApplicationFailure.create({
      type: FAILURE.handedOver,
      message,
      nonRetryable: true,
      category: 'BENIGN',
    });
    for (const step of this.#running) step.abort(this.#handOver);
  }

  #open(run: Run): Promise<Step> {
    return throughOutages(Context.current().cancellationSignal, async () => {
      const step = new Step(this.#services, await this.#services.tasks.open(run.task), run);
      if (!step.isCurrent) await step.task.refresh();
      return step;
    });
  }

  async #attend<T>(step: Step, whenEnding: T, body: (step: Step) => Promise<T>): Promise<T> {
    if (this.#handOver) throw this.#handOver;
    const { cancellationSignal } = Context.current();
    cancellationSignal.addEventListener('abort', () => step.abort(cancellationSignal.reason));
    const wake = () => void step.wake();
    const unsubscribe = this.#services.listener.subscribe([CHANNEL.input], step.record.key, wake);
    // The pulse finds a deadline too; this finds a near one on time.
    const left = msLeft(step.record);
    const deadline = left < 60_000 ? setTimeout(wake, Math.max(0, left) + 1) : undefined;
    this.#running.add(step);
    try {
      await step.failIfOutOfTime();
      return step.turn.ending ? whenEnding : await body(step);
    } catch (thrown) {
      const error = step.signal.aborted ? step.signal.reason : thrown;
      if (error instanceof HoldfastError && !(error instanceof WorkspaceUnavailable)) await step.fail(error.problem);
      else if (!(error instanceof TurnEnding)) throw error;
      return whenEnding;
    } finally {
      this.#running.delete(step);
      clearTimeout(deadline);
      unsubscribe();
    }
  }

  #failureFor(run: Run, error: unknown): unknown {
    if (error instanceof ApplicationFailure || Context.current().cancellationSignal.aborted) return error;
    const message = messageOf(error);
    if (error instanceof WorkspaceUnavailable)
      return ApplicationFailure.retryable(message, FAILURE.workspaceUnavailable);
    if (!(error instanceof StepLost || error instanceof TaskDeleted)) {
      this.#services.log.error({ task: run.task, err: error }, 'a step failed');
    }
    return ApplicationFailure.nonRetryable(message, FAILURE.stepLost);
  }

  async #pulse(): Promise<void> {
    const steps = [...this.#running];
    if (steps.length === 0 || this.#pulsing) return;
    this.#pulsing = true;
    const now = Date.now();
    const runs = steps.map(({ record, run }) => ({ key: record.key, epoch: run.epoch }));
    // After a freeze or a suspend, a pulse would vouch for the gap. A write leaves it out and restarts the clock.
    const awoken = steps.filter(({ record }) => presumedAliveAt(record) < now);
    await Promise.allSettled(awoken.map((step) => step.write(() => ({ events: [] }))));
    const versions = await pulseTasks(this.#services.database.pool, runs, now).catch(() => undefined);
    this.#pulsing = false;
    if (!versions) return;
    for (const step of steps) {
      const { record, task } = step;
      record.alive_at = Math.max(record.alive_at, now);
      task.usedAt = now;
      if (versions.get(record.key) !== record.version || msLeft(record) <= 0) void step.wake();
    }
  }
}
