import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate } from '../../test/support/tasks.ts';
import { until } from '../../test/support/wait.ts';
import { inLanes, median, timed } from '../measure.ts';
import { type Running, Terminated } from './contender.ts';
import { type Call, lookup, MODEL_MS, perform, read, shell, TOOL_MS } from './work.ts';

export interface Figure {
  /** Absent where there is only a remark. */
  value?: number;
  remark?: string;
}

export interface Measure {
  title: string;
  unit: string;
  moreIsBetter?: boolean;
  afterKill?: boolean;
  take(system: Running): Promise<Figure>;
}

export const FULL = { warmUp: 25, rounds: 100, tasks: 50, storedRounds: 200, slowRounds: 20, samples: 5 };
export const QUICK: typeof FULL = { warmUp: 2, rounds: 10, tasks: 5, storedRounds: 20, slowRounds: 3, samples: 1 };

const SAMPLING_MS = 6000;
const THROUGHPUT_MS = 40_000;
const RESUME_PATIENCE_MS = 12_000;
const STANDBY_SETTLING_MS = 700;

const reads = (system: Running, rounds: number) => perform(system, (done) => (done < rounds ? read(done) : undefined));

export const warmUp = (system: Running, sizes: typeof FULL) => inLanes(8, 8, () => reads(system, sizes.warmUp));

/** Up to `count` samples: no new one is begun once the time for sampling is used. */
async function medianOf(count: number, take: () => Promise<number>): Promise<number> {
  const deadline = performance.now() + SAMPLING_MS;
  const taken = [await take()];
  while (taken.length < count && performance.now() < deadline) taken.push(await take());
  return median(taken);
}

async function stored(system: Running, rounds: number): Promise<Figure> {
  const before = await system.storedBytes();
  let reached = 0;
  let remark: string | undefined;
  await perform(system, (done) => {
    reached = done;
    return done < rounds ? read(done) : undefined;
  }).catch((error) => {
    if (!(error instanceof Terminated)) throw error;
    remark = `terminated after ${reached} rounds`;
  });
  return { value: ((await system.storedBytes()) - before) / 2 ** 20, remark };
}

async function throughput(system: Running, tasks: number, rounds: number): Promise<Figure> {
  const deadline = performance.now() + THROUGHPUT_MS;
  let total = 0;
  const plan = (done: number) => {
    if (done > 0) total++;
    return done < rounds && performance.now() < deadline ? read(done) : undefined;
  };
  const ms = await timed(() => inLanes(tasks, tasks, () => perform(system, plan)));
  const remark = total < tasks * rounds ? `out of time after ${Math.round(total / tasks)} rounds each` : undefined;
  return { value: total / (ms / 1000), remark };
}

async function slowModel(system: Running, rounds: number, call: Call): Promise<Figure> {
  await perform(system, (done) => (done < 3 ? call : undefined));
  return { value: await timed(() => perform(system, (done) => sleep(MODEL_MS, done < rounds ? call : undefined))) };
}

/** Infinite when the task is not resumed in time. */
async function msToResume(system: Running, resumed: Promise<void>, ended: Promise<void>, afterKill = () => {}) {
  const kill = await system.prepareKill();
  await sleep(STANDBY_SETTLING_MS);
  const killedAt = performance.now();
  const killing = kill();
  afterKill();
  const ms = await Promise.race([
    Promise.race([resumed, ended]).then(() => performance.now() - killedAt),
    sleep(RESUME_PATIENCE_MS, Number.POSITIVE_INFINITY, { ref: false }),
  ]);
  await killing;
  if (Number.isFinite(ms)) await ended;
  return ms;
}

const resumeFigure = (ms: number, remark?: string): Figure =>
  Number.isFinite(ms) ? { value: ms, remark } : { remark: `not within ${RESUME_PATIENCE_MS / 1000} s` };

async function killInCommand(system: Running, count: number): Promise<Figure> {
  let mostRuns = 0;
  const ms = await medianOf(count, async () => {
    const [runs, go] = [randomUUID(), randomUUID()];
    const command = shell(`echo >> ${runs}; until [ -e ${go} ]; do sleep 0.005; done`);
    const resumed = gate();
    const ended = perform(system, (done) => (done === 0 ? command : void resumed.open()));
    await Promise.race([ended, until(() => existsSync(join(system.folder, runs)), 'the command to start')]);
    const ms = await msToResume(system, resumed.opened, ended, () => writeFileSync(join(system.folder, go), ''));
    mostRuns = Math.max(mostRuns, readFileSync(join(system.folder, runs)).length);
    return ms;
  });
  return resumeFigure(ms, `the command ran ${['once', 'twice'][mostRuns - 1] ?? `${mostRuns} times`}`);
}

async function killInReply(system: Running, count: number): Promise<Figure> {
  const ms = await medianOf(count, async () => {
    const [asked, askedAgain] = [gate(), gate()];
    let requests = 0;
    const ended = perform(system, (done) => {
      if (done === 0) return read(done);
      if (++requests > 1) return void askedAgain.open();
      asked.open();
      return new Promise(() => {});
    });
    await Promise.race([ended, asked.opened]);
    return msToResume(system, askedAgain.opened, ended);
  });
  return resumeFigure(ms);
}

/** In the order they are taken. The kills come last, since they replace the warm worker. */
export function measuresOf({ rounds, tasks, storedRounds, slowRounds, samples }: typeof FULL): Record<string, Measure> {
  const slow = (tool: string, call: Call): Measure => ({
    title: `${slowRounds} rounds with a ${MODEL_MS} ms model and ${tool}`,
    unit: 'ms',
    take: (system) => slowModel(system, slowRounds, call),
  });
  const sleeping = `sleep ${TOOL_MS / 1000}`;
  return {
    stored: {
      title: `Stored after ${storedRounds} rounds`,
      unit: 'MB',
      take: (system) => stored(system, storedRounds),
    },
    round: {
      title: `A round with an instant model and a 2 KB result, over ${rounds} rounds`,
      unit: 'ms',
      take: async (system) => ({ value: (await medianOf(samples, () => timed(() => reads(system, rounds)))) / rounds }),
    },
    'slow-http': slow(`a ${TOOL_MS} ms HTTP tool`, lookup),
    'slow-command': slow(`the command "${sleeping}"`, shell(sleeping)),
    throughput: {
      title: `${tasks} tasks of ${rounds} rounds at once`,
      unit: 'rounds/s',
      moreIsBetter: true,
      take: (system) => throughput(system, tasks, rounds),
    },
    'kill-command': {
      title: 'SIGKILL in mid-command to resumed',
      unit: 'ms',
      afterKill: true,
      take: (system) => killInCommand(system, samples),
    },
    'kill-reply': {
      title: 'SIGKILL during a model call to resumed',
      unit: 'ms',
      afterKill: true,
      take: (system) => killInReply(system, samples),
    },
  };
}

export const METHOD = [
  'Each system runs alone, warmed up, with one worker process. Postgres has the same settings for all.',
  'A round is a model call and a tool call. The provider checks every result.',
  'Resumed: the provider gets the next request of the task. The command appends to a file and then waits for another, ' +
    'which is made at the kill, so finishing it or running it again takes no time of its own.',
  'Peers on the AI SDK are spared the copy of the request that it puts in each result, which they would store.',
  'Stored: live Postgres rows, Temporal history and Restate journal entries, without indexes or write-ahead logs.',
];
