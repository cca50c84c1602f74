import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { HoldfastError } from '../domain/errors.ts';

/** Takes a line of progress for the user. */
export type Report = (line: string) => void;

/** How to run one of the stack's processes. */
export interface Launch {
  name: string;
  command: string[];
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** The output that shows it to be ready. Without this it is one of ours, and says so in a message. */
  readyLine?: RegExp;
  stopSignal: NodeJS.Signals;
  /** How long it has to stop before it is killed. */
  graceMs: number;
  /** A failed start is tried again for this long, where the last run may still be letting go of something. */
  patienceMs?: number;
  beforeEachStart?(): void;
  onceReady?(): void;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

const LAST_WORDS_MS = 200;

let canTether: boolean | undefined;

/** Has Linux send `signal` to the command when this process dies, so that even a SIGKILL leaves no server behind. */
export function tethered(signal: 'INT' | 'KILL', command: string[]): string[] {
  const setpriv = ['--pdeathsig', signal];
  canTether ??= spawnSync('setpriv', [...setpriv, 'true']).status === 0;
  return canTether ? ['setpriv', ...setpriv, ...command] : command;
}

export const describeExit = ({ code, signal }: Exit): string => (signal ? `killed by ${signal}` : `exit code ${code}`);

/** One run of a process. */
export class Child {
  readonly ready: Promise<void>;
  readonly exited: Promise<Exit>;
  readonly #launch: Launch;
  readonly #process: ChildProcess;
  #complaint = '';

  constructor(launch: Launch, onLine: (line: string) => void) {
    const { command, env, cwd, readyLine } = launch;
    const [program = '', ...args] = command;
    this.#launch = launch;
    launch.beforeEachStart?.();
    // In a group of its own, Ctrl-C does not reach it, and the servers can be stopped after their clients.
    const child = spawn(program, args, {
      env,
      cwd,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', readyLine ? 'ignore' : 'ipc'],
    });
    this.#process = child;

    this.exited = new Promise((resolve) => {
      child.once('exit', (code, signal) => resolve({ code, signal }));
      child.on('error', ({ message }) => {
        this.#complaint = message;
        resolve({ code: 127, signal: null });
      });
    });

    this.ready = new Promise((resolve, reject) => {
      child.on('message', (message) => message === 'ready' && resolve());
      for (const input of [child.stdout, child.stderr].filter((stream) => stream !== null)) {
        createInterface({ input }).on('line', (line) => {
          if (readyLine?.test(line)) resolve();
          if (/^(holdfast|unshare|setpriv):|FATAL|PANIC|Error\b.*:/.test(line)) this.#complaint = line;
          onLine(line);
        });
      }
      this.exited.then((exit) => sleep(LAST_WORDS_MS, exit)).then((exit) => reject(this.#failure(exit)));
    });
    // A failure is for those who wait for it.
    this.ready.then(launch.onceReady, () => {});
  }

  /** 0 when it could not be started. */
  get pid(): number {
    return this.#process.pid ?? 0;
  }

  /** Does nothing once it has exited, so no stranger with the same pid is hit. */
  kill(signal: NodeJS.Signals = 'SIGKILL'): void {
    if (this.pid) this.#process.kill(signal);
  }

  async stop(): Promise<void> {
    const deadline = setTimeout(() => this.kill('SIGKILL'), this.#launch.graceMs);
    this.kill(this.#launch.stopSignal);
    await this.exited;
    clearTimeout(deadline);
  }

  #failure(exit: Exit): HoldfastError {
    const cause = this.#complaint.replace(/^holdfast: /, '') || describeExit(exit);
    return new HoldfastError('start_failed', `${this.#launch.name} did not start: ${cause}`);
  }
}

/** Starts a process and waits until it is ready. `start` makes each attempt. */
export async function startPatiently(launch: Launch, start: () => Child): Promise<Child> {
  const deadline = Date.now() + (launch.patienceMs ?? 0);
  for (;;) {
    const child = start();
    try {
      await child.ready;
      return child;
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
  }
}
