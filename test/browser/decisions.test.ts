import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { call } from '../support/tasks.ts';
import { button, expectSameAfterReload, reaches, timesShown, useConsole } from './harness.ts';

const app = useConsole();

/** Makes the calls one after another, then answers with their results. */
const callsThenEcho =
  (...calls: ReturnType<typeof call>[]) =>
  ({ results }) =>
    calls[results.length] ?? `Results: ${JSON.stringify(results)}`;

async function press(page: Page, ...keys: string[]) {
  for (const key of keys) await page.keyboard.press(key);
}

const focusedCard = (page: Page, text: string) => page.locator('.decision:focus', { hasText: text }).waitFor();

test('calls are denied and approved by keyboard, and the page tells who did it', async () => {
  const { id, page } = await app.start(
    { input: 'Tidy up', permissions: { shell: 'ask' } },
    callsThenEcho(
      call('shell', { command: 'echo risky \u202eone', timeout_s: 5 }),
      call('shell', { command: 'echo second' }),
      call('shell', { command: 'echo third' }),
    ),
  );
  await focusedCard(page, 'risky');
  const card = await page.getByRole('form', { name: 'Allow this call to shell?' }).innerText();
  expect(card).toMatch(/needs approval.*command\s+echo risky U\+202Eone\s+timeout_s\s+5/s);
  await expectSameAfterReload(page);

  await focusedCard(page, 'risky');
  await press(page, 'Enter', 'Tab', 'Tab', 'Tab');
  await page.keyboard.type('Too risky');
  await press(page, 'Enter', 'Backspace', 'Shift+Tab', 'Enter');
  await page.getByText('Denied by console: Too risky').waitFor();

  await focusedCard(page, 'second');
  await press(page, 'Tab', 'Tab', 'Tab', 'Tab', 'Enter', 'Space', 'Shift+Tab', 'Shift+Tab', 'Shift+Tab', 'Enter');
  await reaches(page, 'Completed');
  expect(await timesShown(page, 'Approved by console, for the rest of the task')).toBe(1);
  expect((await app.client.get(id)).output).toMatch(/Too risky.*second.*third/);
});

test('questions are answered by keyboard, under the name in the settings', async () => {
  const questions = [
    { text: 'Which branch?', options: ['main', 'release'] },
    { text: 'Which checks?', options: ['lint', 'tests'], multiple: true },
    { text: 'Which version?' },
  ];
  const { id, page } = await app.start({ input: 'Release' }, callsThenEcho(call('ask_user', { questions })));
  await button(page, 'Settings').click();
  await page.getByLabel('Your name').fill('release manager');
  await page.reload();

  await focusedCard(page, 'Which branch?');
  await press(page, 'Tab', 'ArrowDown', 'Tab', 'Enter');
  await page.getByText('Answer “Which checks?” first.').waitFor();
  await press(page, 'Tab', 'Space', 'Tab', 'Space', 'Tab', 'Tab');
  await page.keyboard.type('2.4');
  await press(page, 'Enter');

  await reaches(page, 'Completed');
  await page.getByText('Answered by release manager').waitFor();
  expect((await app.client.get(id)).output).toMatch(/A: release.*A: lint, tests.*A: 2\.4/);
});

test("a person can answer for the caller's own tool", async () => {
  const tools = [{ name: 'find_order', description: 'Finds an order', parameters: { type: 'object' } }];
  const { page } = await app.start(
    { input: 'Where is it?', tools },
    callsThenEcho(call('find_order', { order: 1042 })),
  );
  await page.getByRole('form', { name: 'Give the result of find_order' }).getByText('1042').waitFor();
  await page.getByRole('textbox', { name: 'Result' }).fill('shipped');
  await button(page, 'Send as result').click();
  await page.getByText('Results: ["shipped"]').waitFor();
});

test('a decision that nobody answers shows as such', async () => {
  const { page } = await app.start(
    { input: 'Write', permissions: { write: 'ask' }, limits: { decision_seconds: 0.1 } },
    callsThenEcho(call('write', { path: 'a.txt', content: 'a' })),
  );
  await page.getByText('Nobody answered').waitFor();
  expect(await page.getByRole('form').count()).toBe(0);
});

test("a subagent's request is decided on its parent's page, and the two link to each other", async () => {
  const parent = callsThenEcho(call('spawn_agent', { task: 'Take notes' }));
  const child = callsThenEcho(call('write', { path: 'notes.txt', content: 'A note\n' }));
  const { page } = await app.start({ input: 'Delegate', permissions: { write: 'ask' } }, (request) =>
    request.lastUser === 'Delegate' ? parent(request) : child(request),
  );
  await page.getByRole('form').getByRole('link', { name: 'A subagent' }).waitFor();
  expect(await page.getByRole('form').locator('ins').allInnerTexts()).toEqual(['A note']);
  await button(page, 'Approve').click();
  await reaches(page, 'Completed');

  await page.getByRole('link', { name: 'Open the subagent' }).click();
  await page.getByRole('heading', { level: 1, name: 'Take notes' }).waitFor();
  await page.getByText('Approved by console').waitFor();
  await page.getByRole('link', { name: 'the task that started it' }).click();
  await page.getByRole('heading', { level: 1, name: 'Delegate' }).waitFor();
});
