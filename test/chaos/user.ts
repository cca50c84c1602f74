// The person behind one task, who remembers everything that the API has accepted.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, type Holdfast } from '../../src/client/index.ts';
import { isActive } from '../../src/domain/phases.ts';
import type { Decision, Task } from '../../src/domain/views.ts';
import { type Dice, dice } from './dice.ts';
import { isHeld, type PlanKind, planName, RISKY, requestFor, USER_ANSWER } from './plans.ts';

export class User {
  readonly id: string;
  /** Every command of the task needs approval. */
  readonly wary: boolean;
  readonly plans: string[] = [];
  readonly steers: string[] = [];
  readonly #client: Holdfast;
  readonly #signal: AbortSignal;
  readonly #dice: Dice;

  constructor(client: Holdfast, id: string, signal: AbortSignal, wary?: boolean) {
    this.id = id;
    this.#client = client;
    this.#signal = signal;
    this.#dice = dice(id);
    this.wary = wary ?? this.#dice.chance(0.3);
  }

  submit(kind: PlanKind = this.#anyKind()) {
    const request = { id: this.id, input: this.#nextRequest(kind), permissions: this.wary ? { shell: 'ask' } : {} };
    return this.#write((options) => this.#client.submit(request, options));
  }

  /** Meddles with the submitted turn and sends more, until they have had enough or a turn fails. */
  async converse() {
    for (;;) {
      await Promise.all([this.attend(), this.#meddle()]);
      if ((await this.attend()).phase === 'CANCELLED') {
        await this.#write((options) => this.#client.resumeQueue(this.id, options));
      }
      if ((await this.attend()).phase === 'FAILED' || this.#dice.chance(0.65)) return;
      const input = this.#nextRequest(this.#anyKind());
      await this.#write((options) => this.#client.send(this.id, input, options));
    }
  }

  /** Answers decisions until the task is at rest. */
  async attend(): Promise<Task> {
    for (;;) {
      const task = await this.#client.wait(this.id, { signal: this.#signal });
      if (!isActive(task.phase)) return task;
      for (const decision of task.decisions) {
        const answer = answerFor(decision);
        // A cancel may close it first.
        await this.#client
          .decide(this.id, decision.id, answer, { signal: this.#signal })
          .catch(unless('decision_closed'));
      }
    }
  }

  async #meddle() {
    const { between, chance } = this.#dice;
    const pause = () => sleep(between(0, 2000), undefined, { signal: this.#signal });
    const cancels = isHeld(this.plans.at(-1));
    if (chance(0.25)) {
      const input = this.#nextRequest('short');
      await this.#write((options) => this.#client.send(this.id, input, { ...options, queue: true }));
    }
    while (chance(0.5)) {
      if (chance(0.7)) await pause();
      const steer = `Mind point ${this.steers.length + 1}.`;
      this.steers.push(steer);
      await this.#write((options) => this.#client.steer(this.id, steer, options));
    }
    if (!cancels) return;
    await pause().then(pause);
    // The turn may have given up by now, which is for the checker to judge.
    await this.#write((options) => this.#client.cancel(this.id, options)).catch(unless('task_not_active'));
  }

  #anyKind() {
    return this.#dice.weighted({ short: 7, held: 2, long: 1 });
  }

  #nextRequest(kind: PlanKind) {
    const plan = planName(`${this.id}-${this.plans.length}`, kind);
    this.plans.push(plan);
    return requestFor(plan);
  }

  /** The client repeats a request whose answer is lost. Some are repeated here although it came. */
  async #write(send: (options: { idempotencyKey: string; signal: AbortSignal }) => Promise<Task>) {
    const options = { idempotencyKey: randomUUID(), signal: this.#signal };
    const task = await send(options);
    return this.#dice.chance(0.2) ? send(options) : task;
  }
}

const answerFor = ({ kind, arguments: { command } }: Decision) =>
  kind === 'approval' ? { approve: !String(command).includes(RISKY) } : { answers: [USER_ANSWER] };

const unless = (code: string) => (error: unknown) => {
  if (!(error instanceof ApiError && error.code === code)) throw error;
};
