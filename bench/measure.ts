import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Holdfast } from '../src/client/index.ts';
import { type Stack, type StackOptions, startStack } from '../test/support/stack.ts';
import { clientOf } from '../test/support/tasks.ts';

/** `atMost` is the figure's target. */
export type Report = (what: string, value: number, unit: string, atMost?: number) => void;
export type Suite = (report: Report) => Promise<void>;

export const percentile = (values: number[], fraction: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil(fraction * values.length) - 1] ?? Number.NaN;
export const median = (values: number[]): number => percentile(values, 0.5);
export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Takes `count` samples one after another, after `warmUp` that are thrown away. */
export async function samples(count: number, take: () => Promise<number>, warmUp = 0): Promise<number[]> {
  const taken: number[] = [];
  while (taken.length < warmUp + count) taken.push(await take());
  return taken.slice(warmUp);
}

/** Runs `work` for each index, `atOnce` at a time. */
export async function inLanes(count: number, atOnce: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
}

/** As `holdfast up` runs it: two workers, and servers of its own. */
export async function withStack(options: StackOptions, use: (stack: Stack, client: Holdfast) => Promise<void>) {
  const stack = await startStack({ workers: 2, ownServers: true, ...options });
  try {
    await use(stack, clientOf(stack));
  } finally {
    await stack.stop();
  }
}

export async function completed(client: Holdfast, submitted: Promise<{ id: string }> | { id: string }) {
  const task = await client.wait((await submitted).id);
  if (task.phase !== 'COMPLETED') throw new Error(`A task ended as ${task.phase}: ${task.error?.message}`);
  return task;
}

export const livePids = (stack: Stack): number[] =>
  [stack.postgres, stack.temporal, ...stack.apis, ...stack.workers].flatMap(({ pid }) => processTree(pid));

function proc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

const statOf = (pid: number): number[] => (proc(pid, 'stat').split(') ')[1] ?? '').split(' ').map(Number);

export function processTree(root: number): number[] {
  const parents = readdirSync('/proc')
    .map(Number)
    .filter(Boolean)
    .map((pid) => ({ pid, parent: statOf(pid)[1] }));
  const below = (top: number): number[] => [
    top,
    ...parents.filter(({ parent }) => parent === top).flatMap(({ pid }) => below(pid)),
  ];
  return below(root);
}

/** Proportional set size, so that the pages which Postgres' processes share count once. */
export const memoryMb = (pids: number[]): number =>
  sum(pids.map((pid) => Number(/^Pss:\s+(\d+)/m.exec(proc(pid, 'smaps_rollup'))?.[1] ?? 0))) / 1024;

const cpuSeconds = (pids: number[]): number => sum(pids.map((pid) => sum(statOf(pid).slice(11, 13)))) / 100;

/** In percent of one core. */
export async function cpuOver(seconds: number, pids: number[]): Promise<number> {
  const before = cpuSeconds(pids);
  await sleep(seconds * 1000);
  return ((cpuSeconds(pids) - before) / seconds) * 100;
}

export async function peakDuring(read: () => number, work: () => Promise<unknown>, everyMs = 20): Promise<number> {
  let peak = read();
  const timer = setInterval(() => (peak = Math.max(peak, read())), everyMs);
  await work().finally(() => clearInterval(timer));
  return peak;
}

/** A tool result of 2 KB. */
export const TWO_KB = `${'A line of the file that every round reads, to fill it up.'.padEnd(63)}\n`.repeat(32);
