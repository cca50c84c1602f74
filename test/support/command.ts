import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { reservePort } from '../../src/stack/ports.ts';
import { cleanEnv, makeScratch, removeScratch } from './scratch.ts';
import { until } from './wait.ts';

/** A folder and a port of the current test's own, where `command` is run as a user would run `holdfast`. */
export async function workplace(command: string[]) {
  const folder = makeScratch('up');
  const { port, release } = await reservePort();
  const runs: { stop(): Promise<unknown> }[] = [];
  onTestFinished(async () => {
    await Promise.all(runs.map((run) => run.stop()));
    await removeScratch(folder);
    release();
  });

  function run(args: string[], env: Record<string, string> = {}, cwd = folder) {
    const [program = '', ...rest] = [...command, ...args];
    const child = spawn(program, rest, {
      cwd,
      env: { ...cleanEnv(), XDG_STATE_HOME: join(folder, 'state'), HOLDFAST_PORT: String(port), ...env },
      // A group of its own, like a terminal's foreground job.
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const output = { stdout: '', stderr: '' };
    child.stdout.on('data', (bytes) => (output.stdout += bytes));
    child.stderr.on('data', (bytes) => (output.stderr += bytes));
    const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
    const handle = {
      pid: child.pid as number,
      output,
      ended,
      stop(signal: NodeJS.Signals = 'SIGTERM') {
        child.kill(signal);
        return ended;
      },
      /** Waits for `up` to print its console link. */
      async ready() {
        const link = () => /(http:\S+)\/#key=(\S+)/.exec(output.stdout);
        await until(() => link() || child.exitCode !== null, 'the stack to be ready');
        const [, url, apiKey] = link() ?? [];
        if (!url) throw new Error(`The stack did not start: ${output.stderr}`);
        return { url, apiKey, headers: { authorization: `Bearer ${apiKey}`, 'content-type': 'application/json' } };
      },
    };
    runs.push(handle);
    return handle;
  }

  /** The processes that `up` last started, by name. */
  function pids(): Record<string, number> {
    const notes = join(folder, '.holdfast/stack/pids');
    const pidOf = (name: string) => Number.parseInt(readFileSync(join(notes, name), 'utf8'), 10);
    return Object.fromEntries(readdirSync(notes).map((name) => [name, pidOf(name)]));
  }

  return { folder, port, run, pids };
}

/** Runs a task to its end on a stack that `ready` described. */
export async function runTask({ url, headers }: { url: string; headers: Record<string, string> }, id: string) {
  const body = JSON.stringify({ id, input: 'Write a script and run it', permissions: { '*': 'allow' } });
  const post = { method: 'POST', headers: { ...headers, 'idempotency-key': id }, body };
  await until(async () => (await fetch(`${url}/v1/tasks`, post)).ok, 'the task to be accepted');
  return (await fetch(`${url}/v1/tasks/${id}?wait=60`, { headers })).json();
}
