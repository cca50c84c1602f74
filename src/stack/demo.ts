// `holdfast demo`: runs one task on a stack of its own, kills its worker twice, and reports what it measured.
import { setTimeout as sleep } from 'node:timers/promises';
import { styleText } from 'node:util';
import { fold, Holdfast } from '../client/index.ts';
import { HoldfastError } from '../domain/errors.ts';
import type { StreamEvent } from '../domain/events.ts';
import { isActive } from '../domain/phases.ts';
import type { Task, Turn } from '../domain/views.ts';
import { onShutdown } from '../runtime/shutdown.ts';
import { throwAwayStack } from './demo-stack.ts';
import { examine, FIRST_HALF, type Finding, migrationScript, REQUEST } from './demo-task.ts';
import type { LocalStack } from './local-stack.ts';

const MOMENTS = ['during the command', 'in mid-answer'] as const;
const PATIENCE_MS = 60_000;
const EXIT_INTERRUPTED = 130;

interface Kill {
  at: number;
  /** Until another worker had taken up the interrupted step. */
  resumedAfterMs?: number;
}

export async function demo(): Promise<void> {
  // A terminal or pipe that has gone away must not cut the clean-up short.
  process.stdout.on('error', () => {});
  const kills: Kill[] = [];
  const interrupted = new AbortController();
  const script = migrationScript(() => kills.length === MOMENTS.length);
  const reportInstalls = (line: string) => /install/i.test(line) && console.log(styleText('dim', line));

  const showing = (async () => {
    console.log(styleText('dim', 'Starting Temporal, Postgres, the API and two workers. Only the model is scripted.'));
    const { stack, starting, discard } = await throwAwayStack(script, reportInstalls);
    try {
      const aborted = new Promise<never>((_, reject) => interrupted.signal.addEventListener('abort', reject));
      interrupted.signal.throwIfAborted();
      return await show(new Holdfast(await Promise.race([starting, aborted])), stack, kills, interrupted.signal);
    } finally {
      await discard();
    }
  })();
  onShutdown(async () => {
    interrupted.abort();
    await showing.catch(() => {});
    process.exit(EXIT_INTERRUPTED);
  });

  const findings = await showing.catch((error: unknown) => {
    if (interrupted.signal.aborted) process.exit(EXIT_INTERRUPTED);
    throw error;
  });
  if (findings.some(({ holds }) => !holds)) throw new HoldfastError('demo_failed', 'The promise was broken.');
  console.log(`\nNothing was lost, and nothing ran twice. That took ${process.uptime().toFixed(1)} s.`);
  console.log(
    `To run tasks of your own: ${styleText('bold', 'holdfast up')}, or in a clone ${styleText('bold', 'npm start')}`,
  );
}

async function show(client: Holdfast, stack: LocalStack, kills: Kill[], interrupted: AbortSignal): Promise<Finding[]> {
  console.log(`\n${styleText('bold', `> ${REQUEST}`)}`);
  const { id } = await client.submit({ input: REQUEST }, { signal: interrupted });
  // Node 20 collects an AbortSignal.timeout that only AbortSignal.any refers to, and then it never fires.
  const overdue = new AbortController();
  setTimeout(() => overdue.abort(), PATIENCE_MS).unref();
  const signal = AbortSignal.any([interrupted, overdue.signal]);
  try {
    const transcribe = transcriber();
    let turns: Turn[] = [];
    for await (const event of client.events(id, { after: 0, signal })) {
      turns = fold(turns, event);
      noteResumption(event, kills.at(-1));
      transcribe(turns[0]);
      if (event.type === 'task' && !isActive(event.task.phase)) return await report(client, event.task, turns, kills);
      const moment = momentReached(turns[0], kills);
      if (moment) kills.push(await killWorker(client, stack, moment, signal));
    }
    throw new HoldfastError('demo_failed', `The task did not finish within ${PATIENCE_MS / 1000} s.`);
  } finally {
    // A command outlives its workers by design, so stopping those would not end it.
    await client.delete(id, { signal: AbortSignal.timeout(5000) }).catch(() => {});
  }
}

function momentReached(turn: Turn | undefined, kills: Kill[]): string | undefined {
  const part = turn?.parts.at(-1);
  if (kills.some(({ resumedAfterMs }) => resumedAfterMs === undefined)) return undefined;
  const reached = [
    part?.type === 'tool' && part.output?.includes('orders'),
    part?.type === 'text' && part.text === FIRST_HALF,
  ];
  return reached[kills.length] ? MOMENTS[kills.length] : undefined;
}

/** Waits for a standby first: the stack may still be replacing the last victim. */
async function killWorker(client: Holdfast, stack: LocalStack, moment: string, signal: AbortSignal): Promise<Kill> {
  for (; ; await sleep(20, undefined, { signal })) {
    const { data: workers } = await client.workers({ signal });
    const busy = workers.find(({ tasks }) => tasks.length > 0);
    const victim = stack.workers.find(({ child }) => child?.pid === busy?.pid)?.child;
    if (!victim || workers.length < 2) continue;
    const at = Date.now();
    victim.kill('SIGKILL');
    console.log(
      styleText('red', `${moment === MOMENTS[1] ? '\n' : ''}\n  kill -9 ${victim.pid}, the worker, ${moment}`),
    );
    return { at };
  }
}

/** Prints the turn's last part as it grows. Text that a recovery withdraws is printed again from its start. */
function transcriber(): (turn: Turn | undefined) => void {
  let shown = { parts: 0, chars: 0 };
  return (turn) => {
    const parts = turn?.parts ?? [];
    const part = parts.at(-1);
    if (parts.length < shown.parts) shown = { parts: parts.length, chars: Number.POSITIVE_INFINITY };
    if (parts.length > shown.parts) {
      shown = { parts: parts.length, chars: 0 };
      console.log();
    }
    if (!part || part.type === 'error') return;
    const text = part.type === 'tool' ? `$ ${part.arguments.command}\n${part.output ?? ''}` : part.text;
    process.stdout.write(text.slice(shown.chars));
    shown.chars = Math.max(shown.chars, text.length);
  };
}

function noteResumption(event: StreamEvent, kill: Kill | undefined): void {
  if (event.type !== 'tool.started' && event.type !== 'model.started') return;
  if (!kill || kill.resumedAfterMs !== undefined || Date.parse(event.at) < kill.at) return;
  kill.resumedAfterMs = Date.parse(event.at) - kill.at;
  const action =
    event.type === 'tool.started' ? 'attached to the command\n' : 'withdrew the half answer and asked again';
  console.log(styleText('green', `  ${kill.resumedAfterMs} ms later, worker ${parseInt(event.worker, 10)} ${action}`));
}

async function report(client: Holdfast, task: Task, watched: Turn[], kills: Kill[]): Promise<Finding[]> {
  const resumptions = MOMENTS.map((moment, index): Finding => {
    const ms = kills[index]?.resumedAfterMs;
    return {
      label: `Killed ${moment}`,
      found: ms === undefined ? 'not resumed' : `resumed in ${ms} ms`,
      holds: ms !== undefined,
    };
  });
  const findings = [...resumptions, ...(await examine(client, task, watched))];
  console.log('\n');
  for (const { label, found, holds } of findings) {
    console.log(
      `  ${holds ? styleText('green', '✓') : styleText('red', '✗')} ${label.padEnd(27)}${styleText('bold', found)}`,
    );
  }
  return findings;
}
