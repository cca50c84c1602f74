import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';
import sharp from 'sharp';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import type { CreateTaskRequest } from '../../src/client/index.ts';
import type { Script, ScriptedReply } from '../../src/stack/scripted-model.ts';
import { launchChromium, loginLink } from '../support/browser.ts';
import { type Stack, type StackOptions, startStack } from '../support/stack.ts';
import { clientOf, gate, holding } from '../support/tasks.ts';

const PATIENCE_MS = 45_000;

/** One stack and one browser for a file, whose tests take turns at scripting the model. */
export function useConsole(options: StackOptions = {}) {
  let stack: Stack;
  let browser: Browser;
  let script: Script;
  beforeAll(async () => {
    browser = await launchChromium();
    stack = await startStack({ ...options, script: (request) => script(request) });
  });
  afterAll(() => Promise.all([browser?.close(), stack?.stop()]));

  /** A script error or a breach of the Content-Security-Policy fails the test. */
  async function newPage(context?: BrowserContextOptions) {
    const page = await browser.newPage(context);
    const faults: string[] = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on('pageerror', (error) => faults.push(String(error.stack)));
    page.on('console', (message) => message.text().includes('Content Security') && faults.push(message.text()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    return page;
  }

  async function open(route: string, context?: BrowserContextOptions) {
    const page = await newPage(context);
    await page.goto(loginLink(stack));
    await page.goto(`${stack.url}/#${route}`);
    return page;
  }

  function play(next: Script) {
    script = next;
  }

  return {
    get stack() {
      return stack;
    },
    get client() {
      return clientOf(stack);
    },
    newPage,
    open,
    play,
    /** Submits a task and opens its page. */
    async start(request: CreateTaskRequest, next: Script, context?: BrowserContextOptions) {
      play(next);
      const { id } = await clientOf(stack).submit(request);
      return { id, page: await open(`/tasks/${id}`, context) };
    },
  };
}

/** Gives these replies to the model calls, one each. */
export function inOrder(...replies: ScriptedReply[]): Script {
  return () => replies.shift() ?? { status: 400, error: 'The script has run out.' };
}

/** A reply that streams `start`, and the rest only once it is released. */
export function held(start: string, rest = '') {
  const { opened, open } = gate();
  return Object.assign(
    holding(
      start,
      opened.then(() => rest),
    ),
    { release: open },
  );
}

export const png = () =>
  sharp({ create: { width: 48, height: 32, channels: 3, background: 'teal' } })
    .png()
    .toBuffer();

export const button = (within: Page | Locator, name: string | RegExp) =>
  within.getByRole('button', { name, exact: true });

export const reaches = (page: Page, phase: string) =>
  page.locator('.task-header').getByRole('status').getByText(phase).waitFor();

export const transcriptOf = (page: Page) => page.locator('.transcript').innerText();

export const timesShown = async (page: Page, text: string) => (await transcriptOf(page)).split(text).length - 1;

export const widthOf = (image: Locator) =>
  image.evaluate((element: HTMLImageElement) => element.decode().then(() => element.naturalWidth));

export async function expectSameAfterReload(page: Page) {
  const before = await transcriptOf(page);
  await page.reload();
  await expect.poll(() => transcriptOf(page), { timeout: PATIENCE_MS }).toBe(before);
}

export async function say(page: Page, text: string, key = 'Enter') {
  const box = page.locator('.composer textarea');
  await box.fill(text);
  await box.press(key);
  await page.waitForFunction(() => document.querySelector<HTMLTextAreaElement>('.composer textarea')?.value === '');
}
