// The built `holdfast` command, run as a user would against a test's stack.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { assets } from '../../src/runtime/assets.ts';
import { cleanEnv, makeScratch, removeScratch } from './scratch.ts';
import { until } from './wait.ts';

interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
  stdin?: string;
  /** Gives it a terminal, whose whole output is `stdout` and whose keyboard is `type`. */
  terminal?: boolean;
}

const quote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

/** A user's machine: folders of its own, and nothing of the stack but its address and key. */
export function userMachine({ url, apiKey }: { url: string; apiKey: string }) {
  const home = makeScratch('user');
  const env = { ...cleanEnv(), HOLDFAST_URL: url, HOLDFAST_API_KEY: apiKey, XDG_STATE_HOME: join(home, 'state') };
  let folders = 0;

  function start(args: string[], options: RunOptions = {}) {
    const argv = [process.execPath, assets.cli, ...args];
    const [program, ...rest] = options.terminal
      ? ['script', '-qec', `exec ${argv.map(quote).join(' ')}`, '/dev/null']
      : argv;
    const child = spawn(program, rest, { cwd: options.cwd ?? home, env: { ...env, TERM: 'xterm', ...options.env } });
    if (!options.terminal) child.stdin.end(options.stdin);
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'])
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    const done = once(child, 'close').then(([code]) => ({ code, ...output }));
    return {
      output,
      done,
      type: (keys: string) => child.stdin.write(keys),
      prints: (text: string) =>
        until(() => (output.stdout + output.stderr).includes(text), `holdfast to print ${text}`),
      signal: (signal: NodeJS.Signals) => child.kill(signal),
      stop(signal: NodeJS.Signals = 'SIGKILL') {
        child.kill(signal);
        return done;
      },
    };
  }

  return {
    dataDir: join(home, 'state/holdfast/local'),
    start,
    run: (args: string[], options?: RunOptions) => start(args, options).done,
    newFolder() {
      const folder = join(home, `folder ${++folders}`);
      mkdirSync(folder);
      return folder;
    },
    remove: () => removeScratch(home),
  };
}
