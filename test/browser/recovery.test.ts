import { rm } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { call } from '../support/tasks.ts';
import {
  button,
  expectSameAfterReload,
  held,
  inOrder,
  png,
  reaches,
  timesShown,
  transcriptOf,
  useConsole,
  widthOf,
} from './harness.ts';

const app = useConsole();

test('after two worker restarts an open page still has the output, and shows the answer once', async () => {
  const { stack, client } = app;
  await client.writeFile('chart', 'chart.png', new Blob([await png()]));
  const { page } = await app.start(
    { input: 'Measure it, then look at the chart', workspace: { name: 'chart' } },
    inOrder(
      call('shell', { command: 'echo ran >> count; echo measured $((6 * 7))' }),
      held('A first try'),
      held('A second try'),
      call('read', { path: 'chart.png' }),
      'The chart is teal.',
    ),
  );

  for (const partial of ['A first try', 'A second try']) {
    await page.getByText(partial).waitFor();
    expect(await timesShown(page, 'measured 42')).toBe(1);
    await stack.workers[0].restart('SIGKILL');
  }
  await reaches(page, 'Completed');

  expect(await timesShown(page, 'measured 42')).toBe(1);
  expect(await timesShown(page, 'The chart is teal.')).toBe(1);
  expect(await transcriptOf(page)).not.toMatch(/first try|second try/);
  expect(await page.getByRole('article').count()).toBe(1);
  expect(await page.locator('.tool').count()).toBe(2);
  expect(await widthOf(page.getByAltText('Image from Read chart.png'))).toBe(48);
  expect(await (await client.readFile('chart', 'count')).text()).toBe('ran\n');
  await page.getByText('2 recoveries').waitFor();
  await expectSameAfterReload(page);

  await page.getByRole('link', { name: 'One turn, in 3 runs' }).click();
  await page.getByRole('heading', { name: 'Run 3' }).waitFor();
  expect(await page.locator('.recovery').count()).toBe(2);
  expect(await page.locator('.step[data-status=lost]').count()).toBe(2);
  expect(await page.getByRole('link', { name: 'Open in Temporal' }).getAttribute('href')).toContain('/workflows/');
});

test('a resumed turn that fails shows its error once, and Retry goes on', async () => {
  const { page } = await app.start(
    { input: 'Say something' },
    inOrder(held('Half a sen'), { status: 401, error: 'This key was revoked.' }, 'Back again.'),
  );
  await page.getByText('Half a sen').waitFor();
  await app.stack.workers[0].restart('SIGKILL');
  await reaches(page, 'Failed');

  expect(await page.getByText('This key was revoked.').count()).toBe(1);
  expect(await timesShown(page, 'Half a sen')).toBe(0);
  await expectSameAfterReload(page);

  await button(page, /Retry/).click();
  await reaches(page, 'Completed');
  expect(await timesShown(page, 'This key was revoked.')).toBe(0);
  expect(await timesShown(page, 'Back again.')).toBe(1);
});

test('a turn can be cancelled while it is resuming', async () => {
  const { id, page } = await app.start({ input: 'Wait' }, inOrder(held('Waiting')));
  await page.getByText('Waiting', { exact: true }).waitFor();
  // With its workspace gone, the turn stays in RESUMING.
  await app.stack.workers[0].kill('SIGKILL');
  await rm((await app.client.get(id)).workspace.path, { recursive: true });
  await app.stack.workers[0].start();
  await reaches(page, 'Resuming');
  await expectSameAfterReload(page);

  await button(page, 'Cancel').click();
  await reaches(page, 'Cancelled');
});

test('the page says when the API is away, and misses nothing that happened meanwhile', async () => {
  const answer = held('Before the outage, ', 'and after it.');
  const { page } = await app.start({ input: 'Tell a story' }, inOrder(answer));
  const dashboard = await app.open('/');
  await page.getByText('Before the outage,').waitFor();

  await app.stack.api.kill('SIGKILL');
  for (const each of [page, dashboard]) await each.getByText('Offline').waitFor();
  expect(await timesShown(page, 'Before the outage,')).toBe(1);
  answer.release();
  await app.stack.api.start();

  await reaches(page, 'Completed');
  for (const each of [page, dashboard]) await each.getByText('Offline').waitFor({ state: 'detached' });
  expect(await page.locator('.markdown').allInnerTexts()).toEqual(['Before the outage, and after it.']);
  await dashboard.getByRole('region', { name: 'Recent' }).getByText('Tell a story').waitFor();
});
