// How soon the console shows a long task, and how evenly it draws while an answer streams into it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser } from 'playwright-core';
import type { Script } from '../../src/stack/scripted-model.ts';
import { launchChromium, loginLink } from '../../test/support/browser.ts';
import type { Stack } from '../../test/support/stack.ts';
import { completed, median, percentile, type Suite, samples, TWO_KB, withStack } from '../measure.ts';

const OPENINGS = 5;
const STEPS = 2000;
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
  return ({ lastUser, summarising }) => {
    if (summarising) return 'A summary of the work so far.';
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

export const consolePages: Suite = (report) =>
  withStack({ script: scriptOf(STEPS) }, async (stack, client) => {
    await client.writeFile('notes', 'notes.txt', TWO_KB);
    const { id } = await completed(
      client,
      client.submit({ input: 'Read', workspace: { name: 'notes' }, limits: { rounds: STEPS } }),
    );
    const browser = await launchChromium();
    try {
      const openings = await samples(OPENINGS, async () => {
        const { page, openMs } = await openTask(browser, stack, id);
        await page.close();
        return openMs;
      });
      report(`opening a task of ${STEPS} steps, median of ${OPENINGS}`, median(openings), 'ms', 1000);

      const { page } = await openTask(browser, stack, id);
      const [frames] = await Promise.all([page.evaluate(framesWhileStreaming), client.send(id, 'Report')]);
      report('a frame while an answer streams into it, median', median(frames), 'ms');
      report('  p99', percentile(frames, 0.99), 'ms');
    } finally {
      await browser.close();
    }
  });
