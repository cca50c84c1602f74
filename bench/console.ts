// How soon the console shows a long task, and how evenly it draws while an answer streams into it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser, Page } from 'playwright-core';
import type { Script } from '../src/stack/scripted-model.ts';
import { launchChromium, loginLink } from '../test/support/browser.ts';
import { type Stack, startStack } from '../test/support/stack.ts';
import { clientOf } from '../test/support/tasks.ts';

const OPENINGS = 5;
const RESULT = `${'A line of the file that every round reads, to fill it up.'.padEnd(63)}\n`.repeat(32);
const SECTION = '## Findings\n\nThe **total** is rounded in `sum()`, [twice](https://example.com).\n\n- one\n- two\n\n';
const STREAMED_PIECES = 2000;
const PIECE_EVERY_MS = 4;

async function* longAnswer() {
  const pieces = SECTION.match(/.{1,24}/gs) ?? [];
  for (let sent = 0; sent < STREAMED_PIECES; sent++)
    yield await sleep(PIECE_EVERY_MS, pieces[sent % pieces.length] ?? '');
}

/** Each round is a model call and a read of 2 KB: two steps. */
function scriptOf(steps: number): Script {
  let rounds = 0;
  return ({ lastUser, tools }) => {
    if (tools.length === 0) return 'A summary of the work so far.';
    if (lastUser === 'Report') return longAnswer();
    if (rounds++ >= steps / 2) return 'All read.';
    return { text: `Round **${rounds}**.`, calls: [{ name: 'read', arguments: { path: 'notes.txt' } }] };
  };
}

/** Signed in, with an empty cache. */
async function openTask(browser: Browser, stack: Stack, id: string) {
  const signIn = await browser.newPage();
  await signIn.goto(loginLink(stack));
  const page = await browser.newPage({ storageState: await signIn.context().storageState() });
  await signIn.close();
  await page.goto(`${stack.url}/#/tasks/${id}`, { waitUntil: 'commit' });
  const shown = await page.waitForFunction(
    () => document.querySelector('.reply > .markdown:last-child')?.textContent === 'All read.' && performance.now(),
  );
  return { page, openMs: Number(await shown.jsonValue()) };
}

/** Runs in the page: the time from each frame to the next, from the first streamed text to the last. */
async function framesWhileStreaming(): Promise<number[]> {
  const lengthsMs: number[] = [];
  for (let last = performance.now(); ; ) {
    const now = await new Promise<number>(requestAnimationFrame);
    const streaming = document.querySelector('.streaming');
    if (streaming || lengthsMs.length > 0) lengthsMs.push(now - last);
    if (!streaming && lengthsMs.length > 0) return lengthsMs;
    last = now;
  }
}

/** The processor time of the page's main thread from now on. Unlike frame times, it holds on a busy machine. */
async function cpuClockOf(page: Page): Promise<() => Promise<number>> {
  const devTools = await page.context().newCDPSession(page);
  await devTools.send('Performance.enable', { timeDomain: 'threadTicks' });
  return async () => {
    const { metrics } = await devTools.send('Performance.getMetrics');
    return 1000 * (metrics.find(({ name }) => name === 'TaskDuration')?.value ?? Number.NaN);
  };
}

const percentile = (values: number[], fraction: number): number =>
  Math.round(values.toSorted((a, b) => a - b)[Math.ceil(fraction * values.length) - 1] ?? Number.NaN);

export async function measureConsole({ steps = 2000 } = {}) {
  const stack = await startStack({ script: scriptOf(steps) });
  let browser: Browser | undefined;
  try {
    const client = clientOf(stack);
    await client.writeFile('notes', 'notes.txt', RESULT);
    const { id } = await client.submit({ input: 'Read', workspace: { name: 'notes' }, limits: { rounds: steps } });
    const { phase, error } = await client.wait(id);
    if (phase !== 'COMPLETED') throw new Error(`The long task ended as ${phase}: ${error?.message}`);

    browser = await launchChromium();
    const openings: number[] = [];
    while (openings.length < OPENINGS) {
      const { page, openMs } = await openTask(browser, stack, id);
      openings.push(openMs);
      await page.close();
    }

    const { page } = await openTask(browser, stack, id);
    const cpuMs = await cpuClockOf(page);
    const [frames] = await Promise.all([page.evaluate(framesWhileStreaming), client.send(id, 'Report')]);
    return {
      steps,
      open_ms_median: percentile(openings, 0.5),
      open_ms_max: percentile(openings, 1),
      frame_ms_median: percentile(frames, 0.5),
      frame_ms_p99: percentile(frames, 0.99),
      frame_ms_max: percentile(frames, 1),
      cpu_ms_per_frame: Number(((await cpuMs()) / frames.length).toFixed(1)),
    };
  } finally {
    await browser?.close();
    await stack.stop();
  }
}

if (process.argv[1] === import.meta.filename) console.table(await measureConsole());
