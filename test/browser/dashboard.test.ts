import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { loginLink } from '../support/browser.ts';
import { call } from '../support/tasks.ts';
import { button, held, inOrder, png, reaches, useConsole, widthOf } from './harness.ts';

const app = useConsole({
  config: (base_url) => ({ models: { priced: { base_url, price: { input: 1, output: 10 } }, demo: { base_url } } }),
});

test('a link signs in and leaves no key in the address; the form checks the key', async () => {
  const page = await app.newPage();
  await page.goto(loginLink(app.stack));
  await page.getByText('No tasks yet').waitFor();
  expect(page.url()).toBe(`${app.stack.url}/#/`);
  await page.getByLabel('New task').fill('Half a thought');
  await page.waitForFunction(() => sessionStorage.length > 0);
  await page.reload();
  expect(await page.getByLabel('New task').inputValue()).toBe('Half a thought');

  await button(page, 'Settings').click();
  await button(page, 'Sign out').click();
  await page.goto(`${app.stack.url}/#/tasks/missing`);
  await page.getByLabel('API key').fill('wrong');
  await page.keyboard.press('Enter');
  await page.getByText('did not accept this key').waitFor();
  await page.getByLabel('API key').fill(app.stack.apiKey);
  await page.keyboard.press('Enter');
  await page.getByText('There is no task "missing"').waitFor();
});

test('a task starts with the chosen model and approvals, and is on top while it needs a person', async () => {
  const busy = await app.start({ input: 'Keep busy' }, () => held('Busy'));
  await busy.page.getByText('Busy', { exact: true }).waitFor();
  const { page } = busy;
  app.play(inOrder({ ...call('write', { path: 'a.txt', content: 'a' }), usage: { input: 100_000, output: 2000 } }));

  await page.getByRole('link', { name: 'All tasks' }).click();
  await page.getByLabel('Model').selectOption('demo (a script)');
  await page.getByText(/is a script.*HOLDFAST_MODEL/).waitFor();
  await page.getByLabel('Model').selectOption('priced');
  await page.getByLabel('Approvals').selectOption('Ask before changes');
  await page.getByLabel('New task').fill('Write a file');
  await button(page, 'Start').click();
  await reaches(page, 'Needs approval');

  await page.getByRole('link', { name: 'Holdfast' }).click();
  const row = page.getByRole('region', { name: 'Needs you' }).getByRole('link');
  expect(await row.innerText()).toMatch(/Write a file\s+Write a\.txt\s+Needs approval\s+\d+ s\s+\$0\.12/);
  expect(await page.getByRole('heading', { level: 2 }).allInnerTexts()).toEqual(['Needs you', 'At work']);
  await app.client.cancel(busy.id);
  await page.getByRole('region', { name: 'Recent' }).getByText('Cancelled').waitFor();
});

test('older tasks are a page away, also after a reload', async () => {
  app.play(() => 'Done.');
  const oldest = await app.client.submit({ input: 'The oldest', workspace: false });
  const rest = await Promise.all(
    Array.from({ length: 20 }, () => app.client.submit({ input: 'Newer', workspace: false })),
  );
  await Promise.all([oldest, ...rest].map(({ id }) => app.client.wait(id)));

  const page = await app.open('/');
  await page.getByRole('link', { name: 'Older' }).click();
  await page.reload();
  await page.getByText('The oldest').waitFor();
  await page.getByRole('link', { name: 'Newest' }).click();
  await page.getByText('Newer').nth(19).waitFor();
  expect(await page.getByText('The oldest').count()).toBe(0);
});

test("an owner's workspace is browsed, viewed, downloaded and uploaded to, and its changes shown", async () => {
  const owner = app.client.as('acme');
  await owner.writeFile('site', 'src/50% #1.txt', 'keep\nold\n');
  app.play(inOrder(call('edit', { path: 'src/50% #1.txt', old_text: 'old', new_text: 'new' }), 'Edited.'));
  const { id } = await owner.submit({ input: 'Edit it', workspace: { name: 'site' } });
  const page = await app.open(`/tasks/${id}/changes`);
  const pane = page.getByRole('complementary');
  await reaches(page, 'Completed');
  await pane.getByText('src/50% #1.txt').waitFor();
  expect(await page.locator('.diff :is(del, ins)').allInnerTexts()).toEqual(['old', 'new', 'old', 'new']);

  await page.getByRole('link', { name: 'Files' }).click();
  await pane.getByRole('link', { name: 'src' }).click();
  await pane.getByRole('link', { name: '50% #1.txt' }).click();
  await page.reload();
  expect(await pane.locator('pre').innerText()).toBe('keep\nnew\n');
  const [download] = await Promise.all([page.waitForEvent('download'), button(pane, 'Download').click()]);
  expect(await text(await download.createReadStream())).toBe('keep\nnew\n');

  await pane.getByRole('link', { name: 'src' }).click();
  await pane.getByLabel('Upload').setInputFiles({ name: 'logo.png', mimeType: 'image/png', buffer: await png() });
  await pane.getByRole('link', { name: 'logo.png' }).click();
  expect(await widthOf(pane.getByAltText('logo.png'))).toBe(48);
});

test('on a phone in the dark, nothing is wider than the screen', async () => {
  const wide = 'wide'.repeat(100);
  const { id, page } = await app.start(
    { input: wide },
    inOrder(call('shell', { command: `echo ${wide} | tee wide.txt` }), `${wide}\n\n| ${wide} |\n|-|\n| a |`),
    { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true, colorScheme: 'dark' },
  );
  await reaches(page, 'Completed');
  const views = {
    '/': '.task-row',
    [`/tasks/${id}/timeline`]: '.step',
    [`/tasks/${id}/changes`]: '.pane ins',
    [`/tasks/${id}`]: 'table',
  };
  for (const [route, selector] of Object.entries(views)) {
    await page.goto(`${app.stack.url}/#${route}`);
    await page.locator(selector).first().waitFor();
    const widths = await page
      .locator('html, main, .transcript, .pane')
      .evaluateAll((all) => all.map((each) => each.scrollWidth));
    expect(Math.max(...widths), route).toBe(360);
  }

  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await paper();
  await button(page, 'Settings').tap();
  await page.getByLabel('Theme').selectOption('Light');
  await page.reload();
  expect(await paper()).not.toBe(dark);
});
