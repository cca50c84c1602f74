import { once } from 'node:events';
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import type { Stack } from '../../test/support/stack.ts';
import { gate, partWhere } from '../../test/support/tasks.ts';
import {
  completed,
  cpuOver,
  inLanes,
  livePids,
  memoryMb,
  percentile,
  type Report,
  type Suite,
  withStack,
} from '../measure.ts';

const TOKEN_EVERY_MS = 20;
const SECONDS = 20;

/** Resolves once the stream is open. Plain node:http, as the readers share the cores with what they measure. */
async function read(stack: Stack, id: string, onText: (text: string) => void) {
  const parser = createParser({
    onEvent: ({ event, data }) => event === 'model.delta' && onText(JSON.parse(data).text),
  });
  const request = get(`${stack.url}/v1/tasks/${id}/events`, { headers: { authorization: `Bearer ${stack.apiKey}` } });
  const [response] = await once(request, 'response');
  return response
    .setEncoding('utf8')
    .on('data', parser.feed)
    .on('error', () => {});
}

async function measure(report: Report, count: number): Promise<void> {
  const begin = gate();
  let streaming = true;
  // Each token is the time at which it was sent.
  async function* tokens() {
    yield 'Ready ';
    await begin.opened;
    for (let due = performance.now() + Math.random() * TOKEN_EVERY_MS; streaming; due += TOKEN_EVERY_MS) {
      // A provider that has fallen behind catches up, so that the load is the stated one.
      if (due > performance.now()) await sleep(Math.ceil(due - performance.now()));
      yield `${Math.round(performance.now())} `;
    }
  }

  await withStack({ script: tokens }, async (stack, client) => {
    let delays: number[] = [];
    const onText = (text: string) => {
      const now = performance.now();
      for (const sentAt of text.split(' ')) if (sentAt) delays.push(now - Number(sentAt));
    };
    const open = [];
    await inLanes(count, 10, async () => {
      const { id } = await client.submit({ input: 'Talk' });
      open.push({ id, reader: await read(stack, id, onText) });
      // Tasks are accepted faster than they start, and one that has not started adds no load.
      await partWhere(client, id, ({ partial }) => partial);
    });
    begin.open();
    await sleep(5000);

    const pids = livePids(stack);
    delays = [];
    const cpu = await cpuOver(SECONDS, pids);
    const measured = delays.splice(0);
    const memory = memoryMb(pids);
    streaming = false;
    const tasks = await Promise.all(open.map((task) => completed(client, task)));
    for (const { reader } of open) reader.destroy();

    report(
      `${count} tasks at ${1000 / TOKEN_EVERY_MS} tokens a second, delivered`,
      measured.length / SECONDS,
      'tokens/s',
    );
    report('provider to client, median', percentile(measured, 0.5), 'ms');
    report('  p99', percentile(measured, 0.99), 'ms', 150);
    report('the whole stack, memory', memory, 'MB', 2000);
    report('the whole stack, CPU', cpu, '% of a core');
    report('tasks that needed a recovery', tasks.filter(({ recoveries }) => recoveries > 0).length, 'tasks', 0);
  });
}

export const streams: Suite = async (report) => {
  for (const count of [200, 500]) await measure(report, count);
};
