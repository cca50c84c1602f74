// Each process has a tormentor of its own, so faults overlap. It lets the process live for a while, waits
// until tasks are at work on it, strikes, and brings it back.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { describeExit } from '../../src/stack/child.ts';
import type { Controlled } from '../support/servers.ts';
import { type Dice, dice } from './dice.ts';
import type { Trial } from './trial.ts';

export type Fault = 'SIGKILL' | 'SIGTERM' | 'SIGSTOP' | 'long SIGSTOP';
export type Role = 'worker' | 'api' | 'postgres' | 'temporal';

/** For each role to be tormented: the longest that it is left in peace, and the weights of its faults. */
export type Weather = Partial<Record<Role, { peaceMs: number; faults: Partial<Record<Fault, number>> }>>;

/** A restart costs a second of CPU and a server's fault stalls every task. With more of those, no work would get done. */
export const STORM: Weather = {
  worker: { peaceMs: 1400, faults: { SIGKILL: 7, SIGTERM: 2, SIGSTOP: 15, 'long SIGSTOP': 1 } },
  api: { peaceMs: 5000, faults: { SIGKILL: 6, SIGTERM: 3, SIGSTOP: 10, 'long SIGSTOP': 1 } },
  postgres: { peaceMs: 16_000, faults: { SIGKILL: 7, SIGTERM: 3, SIGSTOP: 9, 'long SIGSTOP': 1 } },
  temporal: { peaceMs: 24_000, faults: { SIGKILL: 7, SIGTERM: 3, SIGSTOP: 9, 'long SIGSTOP': 1 } },
};

/** A long freeze outlasts the 5 s heartbeat timeout. */
const FREEZE_MS = { SIGSTOP: [50, 600], 'long SIGSTOP': [6000, 8000] };
/** On SIGTERM the servers wait for their clients, who never leave, so a second signal follows. */
const SECOND_SIGNAL = { postgres: 'SIGINT', temporal: 'SIGKILL' };
const SECOND_SIGNAL_MS = 500;

const AT_WORK = `select count(*)::int from tasks
  where phase in ('RUNNING', 'RESUMING', 'CANCELLING') and alive_at > $1 and workers[cardinality(workers)] like $2`;

export class Faults {
  /** Each fault so far, with the number of tasks that were at work on its victim. */
  readonly struck: { role: Role; fault: Fault; tasks: number }[] = [];
  readonly #trial: Trial;
  readonly #count: number;
  readonly #enough = new AbortController();
  #database: pg.Pool;

  constructor(trial: Trial, count: number) {
    this.#trial = trial;
    this.#count = count;
  }

  get areOver() {
    return this.#enough.signal.aborted || this.#trial.signal.aborted;
  }

  /** Resolves when all have struck and every process is well again. */
  async inflict(weather: Weather, seed: number) {
    const { workers, api, postgres, temporal, databaseUrl } = this.#trial.stack;
    const victims = { worker: workers, api: [api], postgres: [postgres], temporal: [temporal] };
    this.#database = new pg.Pool({ connectionString: databaseUrl }).on('error', () => {});
    const tormentors = Object.entries(weather).flatMap(([role, habits]) =>
      victims[role].map((victim: Controlled) =>
        this.#torment(role as Role, victim, habits, dice(`${seed} ${victim.launch.name}`)).catch((error) =>
          this.#trial.abandon(`${victim.launch.name} could not be brought back: ${error.message}`),
        ),
      ),
    );
    await Promise.all(tormentors);
    await this.#database.end();
  }

  async #torment(role: Role, victim: Controlled, { peaceMs, faults }: Weather[Role], chosen: Dice) {
    const trial = this.#trial;
    const over = AbortSignal.any([trial.signal, this.#enough.signal]);
    for (;;) {
      await pause(chosen.between(0, peaceMs), over);
      const tasks = await this.#awaitWork(role === 'worker' ? `${victim.pid}@%` : '%', victim);
      const exit = await exitOf(victim);
      if (exit) {
        trial.report(`crash: ${victim.launch.name} ended by itself (${describeExit(exit)})`);
        await victim.start();
      }
      if (this.areOver) return;

      const fault = chosen.weighted(faults);
      if (this.struck.push({ role, fault, tasks }) === this.#count) this.#enough.abort();
      trial.stack.logs.push(`chaos ${new Date().toISOString()} ${fault} of ${victim.launch.name} (${victim.pid})`);
      if (fault in FREEZE_MS) await freeze(role, victim, pause(chosen.between(...FREEZE_MS[fault]), trial.signal));
      else await restart(role, victim, fault as NodeJS.Signals);
    }
  }

  async #awaitWork(workerPattern: string, victim: Controlled): Promise<number> {
    while (!this.areOver && !(await exitOf(victim))) {
      const answer = await this.#database.query(AT_WORK, [Date.now() - 1000, workerPattern]).catch(() => undefined);
      if (answer?.rows[0].count > 0) return answer.rows[0].count;
      await sleep(50);
    }
    return 0;
  }
}

const pause = (ms: number, signal: AbortSignal) => sleep(ms, undefined, { signal }).catch(() => {});

/** Undefined while it runs. */
const exitOf = (victim: Controlled) => Promise.race([victim.exited, undefined]);

async function freeze(role: Role, victim: Controlled, thaw: Promise<unknown>) {
  await victim.kill('SIGSTOP');
  // Postgres serves each connection from a process of its own. A stopped parent reaps none, so no pid is reused.
  const backends = role === 'postgres' ? childrenOf(victim.pid) : [];
  signalAll(backends, 'SIGSTOP');
  await thaw;
  signalAll(backends, 'SIGCONT');
  await victim.kill('SIGCONT');
}

async function restart(role: Role, victim: Controlled, signal: NodeJS.Signals) {
  const insist = SECOND_SIGNAL[role] && setTimeout(() => victim.kill(SECOND_SIGNAL[role]), SECOND_SIGNAL_MS);
  if (role === 'postgres' && signal === 'SIGKILL') {
    await victim.kill('SIGSTOP');
    signalAll(childrenOf(victim.pid), signal);
  }
  await victim.kill(signal);
  clearTimeout(insist);
  await victim.start();
}

const childrenOf = (pid: number) =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);

function signalAll(pids: number[], signal: NodeJS.Signals) {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It ended just before its parent stopped.
    }
  }
}
