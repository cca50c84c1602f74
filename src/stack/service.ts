import { setTimeout as sleep } from 'node:timers/promises';
import { Child, describeExit, type Launch, type Report, startPatiently } from './child.ts';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 10_000;
/** A process that lasted this long is not in a crash loop. */
const STEADY_MS = 5000;

interface Watchers {
  onStart(pid: number): void;
  onLine(line: string): void;
  report: Report;
}

/** A process that is started again whenever it ends, until it is told to stop. */
export class Service {
  /** The latest run. */
  child: Child | undefined;
  readonly launch: Launch;
  readonly #watchers: Watchers;
  readonly #stopping = new AbortController();

  constructor(launch: Launch, watchers: Watchers) {
    this.launch = launch;
    this.#watchers = watchers;
  }

  /** Fails if the first run does: that is a mistake for the user to fix, not a crash to ride out. */
  async start(): Promise<void> {
    const child = await startPatiently(this.launch, () => this.#spawn());
    this.#keepAlive(child).catch((error) => {
      if (!this.#stopping.signal.aborted) throw error;
    });
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.child?.stop();
  }

  #spawn(): Child {
    this.#stopping.signal.throwIfAborted();
    this.child = new Child(this.launch, this.#watchers.onLine);
    this.#watchers.onStart(this.child.pid);
    return this.child;
  }

  async #keepAlive(first: Child): Promise<never> {
    const { signal } = this.#stopping;
    for (let child = first, pauseMs = 0; ; child = this.#spawn()) {
      const startedAt = Date.now();
      const exit = await child.exited;
      signal.throwIfAborted();
      const steady = Date.now() - startedAt > STEADY_MS;
      pauseMs = steady ? FIRST_PAUSE_MS : Math.min(Math.max(2 * pauseMs, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
      this.#watchers.report(
        `${this.launch.name} ended (${describeExit(exit)}); starting it again in ${pauseMs / 1000} s`,
      );
      await sleep(pauseMs, undefined, { signal });
    }
  }
}
