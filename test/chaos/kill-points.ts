// Runs one task twice. The first time its worker is killed just before each commit, the second time just after.
import type { Controlled } from '../support/servers.ts';
import { family } from './check-task.ts';
import { type Commit, startCommitProxy } from './commit-proxy.ts';
import { Trial, type TrialOptions } from './trial.ts';
import { User } from './user.ts';

export const TARGET_MS = 7000;
/** The victim, a standby, and one that is starting again after the kill before. */
const WORKERS = 3;
const LIMIT_MS = 600_000;
const WRITTEN_BY_THE_API = ['turn.started', 'decision.resolved'];
/** A new run writes these on its way back to where the last one was. */
const RESUMING = ['recovery', 'run.ready'];

type Side = 'before' | 'after';

interface KillPoint {
  side: Side;
  /** The types of the commit's events. */
  events: string[];
  /** From the kill until the task is at a step or the next kill point again, or its workflow has closed. */
  ms?: number;
}

export async function runKillPoints(options: TrialOptions = {}) {
  const trial = new Trial({ ...options, stack: { workers: 0 }, limitMs: LIMIT_MS });
  const killer = new Killer(trial, options.print);
  await trial.run(async () => {
    try {
      await Promise.all(Array.from({ length: WORKERS }, () => killer.addWorker()));
      for (const side of ['before', 'after'] as const) await tour(trial, killer, side);
    } finally {
      await killer.stop();
    }
  });
  const { points } = killer;
  return { points, worstMs: Math.max(...points.map(({ ms = 0 }) => ms)), violations: trial.violations };
}

async function tour(trial: Trial, killer: Killer, side: Side) {
  killer.side = side;
  const user = new User(trial.client, side, trial.signal, true);
  await user.submit('tour');
  await trial.watch(user, user.attend());
  await trial.expect('leftover: a workflow is open', async () => (await trial.countWorkflows('Running')) === 0);
  killer.noteProgress();

  const killedAt = killer.points.flatMap((point) => (point.side === side ? point.events : []));
  for (const { type } of family(trial.dossiers.get(user)).flatMap(({ journal }) => journal)) {
    if (![...killedAt, ...WRITTEN_BY_THE_API].includes(type)) trial.report(`failure: no kill ${side} ${type}`);
  }
}

class Killer {
  side: Side;
  readonly points: KillPoint[] = [];
  readonly #trial: Trial;
  readonly #print: TrialOptions['print'];
  readonly #visited = new Set<string>();
  readonly #restarts = new Map<Controlled, Promise<unknown>>();
  readonly #proxies: { close(): unknown }[] = [];
  #killedAt?: number;

  constructor(trial: Trial, print: TrialOptions['print']) {
    this.#trial = trial;
    this.#print = print;
  }

  async addWorker() {
    const { stack } = this.#trial;
    const proxy = await startCommitProxy(stack.databaseUrl, {
      before: (commit) => this.#reach('before', commit, worker),
      after: (commit) => this.#reach('after', commit, worker),
    });
    this.#proxies.push(proxy);
    const worker = await stack.startWorker({ DATABASE_URL: proxy.databaseUrl });
  }

  async stop() {
    this.side = undefined;
    await Promise.all(this.#restarts.values());
    for (const proxy of this.#proxies) proxy.close();
  }

  noteProgress() {
    const point = this.points.at(-1);
    if (!point || point.ms !== undefined) return;
    point.ms = Math.round(performance.now() - this.#killedAt);
    this.#print?.(`${String(point.ms).padStart(6)} ms  ${point.side} ${point.events.join(' + ')}`);
  }

  async #reach(side: Side, { events, subject }: Commit, worker: Controlled): Promise<boolean> {
    const name = `${events} ${subject}`;
    const isKillPoint = side === this.side && !this.#visited.has(name);
    if (isKillPoint || !events.every((type) => RESUMING.includes(type))) this.noteProgress();
    if (!isKillPoint) return false;
    this.#visited.add(name);

    if (this.#restarts.size >= WORKERS - 1) await Promise.race(this.#restarts.values());
    this.noteProgress();
    this.points.push({ side, events });
    this.#killedAt = performance.now();
    const restarted = worker.restart('SIGKILL').catch((error) => this.#trial.abandon(error.message));
    this.#restarts.set(
      worker,
      restarted.then(() => this.#restarts.delete(worker)),
    );
    return true;
  }
}
