import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { call } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import {
  button,
  expectSameAfterReload,
  held,
  inOrder,
  png,
  reaches,
  say,
  timesShown,
  transcriptOf,
  useConsole,
  widthOf,
} from './harness.ts';

const app = useConsole();

const MARKDOWN = `# Title

Some *text* with \`code\`.

1. one

2. two
   - nested

\`\`\`js
const a = 1;

const b = 2;
\`\`\`

| left | right |
|---|--:|
| a | b |

Underlined
---

> The end.`;

test('Markdown that streams in pieces looks as it does whole, with reasoning folded away', async () => {
  const opening = held('');
  const ending = held('');
  async function* answer() {
    yield { reasoning: 'Private thoughts' };
    yield* opening;
    for (const piece of MARKDOWN.match(/.{1,5}/gs)) yield await sleep(20, piece);
    yield* ending;
  }
  const { page } = await app.start({ input: 'Write' }, answer);
  await page.getByText('Thinking…').waitFor();
  opening.release();
  await page.getByText('The end.').waitFor();
  const streamed = await page.locator('.markdown').innerHTML();
  await expectSameAfterReload(page);
  ending.release();
  await reaches(page, 'Completed');

  expect(await page.locator('.markdown').innerHTML()).toBe(streamed);
  expect(await page.locator('.markdown > *').evaluateAll((blocks) => blocks.map(({ tagName }) => tagName).join())).toBe(
    'H3,P,OL,PRE,DIV,H3,BLOCKQUOTE',
  );
  expect(await timesShown(page, 'Private thoughts')).toBe(0);
  await page.getByText('Reasoning').click();
  await page.getByText('Private thoughts').waitFor();
});

test('hostile text stays text and loads nothing, even without the Content-Security-Policy', async () => {
  let connections = 0;
  const stranger = createServer((socket) => socket.destroy(void connections++));
  await once(stranger.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void stranger.close());
  const remote = `http://127.0.0.1:${stranger.address().port}`;
  const html = `<img src="${remote}/a" onerror="document.title='taken'"><script>document.title='taken'</script>`;
  const markdown = `![pixel](${remote}/b) [run](javascript:alert(1)) [swap](#key=other) [data](data:text/html,x)`;

  const { id, page } = await app.start(
    { input: html },
    inOrder(
      call('write', { path: 'page.svg', content: `<svg xmlns="http://www.w3.org/2000/svg">${html}</svg>` }),
      call('shell', { command: 'cat page.svg' }),
      call('ask_user', { questions: [null, { text: { html }, options: 7 }] }),
      call('constructor', { [html]: html }),
      `${html}\n\n${markdown}`,
    ),
    { bypassCSP: true },
  );
  await reaches(page, 'Completed');
  expect(await page.locator('.markdown').innerText()).toContain(html);
  expect(await page.locator('.output', { hasText: '<svg' }).innerText()).toContain(html);
  const links = await page.locator('.markdown a').evaluateAll((all) => all.map(({ href }) => href));
  expect(links.filter((href) => !href.startsWith(remote))).toEqual([]);
  await page.getByRole('link', { name: '[image: pixel]' }).waitFor();

  const views = {
    [`/tasks/${id}/files?path=page.svg`]: '.file-text',
    [`/tasks/${id}/changes`]: '.pane ins',
    [`/tasks/${id}/timeline`]: '.pane h3',
    '/': '.task-row .title',
  };
  for (const [route, selector] of Object.entries(views)) {
    await page.goto(`${app.stack.url}/#${route}`);
    await page.locator(selector, { hasText: '<img src=' }).waitFor();
    expect(await page.locator('main :is(img, script)').count()).toBe(0);
  }
  expect(await page.title()).not.toBe('taken');
  expect(connections).toBe(0);
});

test("a command's output shows live, and a steer waits for it in plain sight", async () => {
  const { id, page } = await app.start(
    { input: 'Count' },
    inOrder(
      call('shell', { command: 'seq 99; printf "half\\r\\033[1m100\\n"; until [ -e go ]; do sleep 0.05; done' }),
      'Steered.',
    ),
  );
  await page.locator('[data-status=running] pre', { hasText: /^89\s.*99\s100$/s }).waitFor();
  await button(page, 'Show all 100 lines').click();
  await page.locator('pre', { hasText: /^1\s2\s/ }).waitFor();

  await say(page, 'Be brief');
  await page.getByText('waiting to join').waitFor();
  await app.client.writeFile((await app.client.get(id)).workspace.name, 'go', '');
  await reaches(page, 'Completed');
  expect(await page.locator('.steer').allInnerTexts()).toEqual([expect.stringMatching(/^STEER\s+Be brief$/)]);
});

test('queued messages can be withdrawn, pause after a cancel, and resume', async () => {
  const { page } = await app.start({ input: 'First' }, ({ lastUser }) =>
    lastUser === 'First' ? held('So far') : `Answer to ${lastUser}`,
  );
  await page.getByText('So far').waitFor();
  await say(page, 'Second', 'Alt+Enter');
  await say(page, 'Third', 'Alt+Enter');
  const queue = page.getByRole('region', { name: 'Queue' });
  await button(queue.getByRole('listitem').filter({ hasText: 'Second' }), 'Withdraw').click();
  await queue.getByText('Second').waitFor({ state: 'detached' });

  await button(page, 'Cancel').click();
  await button(queue, 'Resume').click();
  await page.getByText('Answer to Third').waitFor();
  expect(await transcriptOf(page)).toMatch(/So far\s+Cancelled/);
  expect(await timesShown(page, 'Second')).toBe(0);
});

test('a wait for the provider is shown with its reason', async () => {
  const busy = { status: 429, error: 'Slow down.', headers: { 'retry-after': '300' } };
  const { page } = await app.start({ input: 'Hurry' }, inOrder(busy));
  await page.getByText(/Slow down\..*Trying again in \d min/).waitFor();
  await button(page, 'Cancel').click();
  await reaches(page, 'Cancelled');
  expect(await timesShown(page, 'Slow down.')).toBe(0);
});

test('a limit can be raised, a turn rewound and the task deleted', async () => {
  const { id, page } = await app.start(
    { input: 'Look around', limits: { rounds: 1 } },
    inOrder(call('list', {}), 'Nothing here.', 'A second answer.'),
  );
  await page.getByLabel('Rounds').fill('5');
  await button(page, /Retry/).click();
  await reaches(page, 'Completed');

  await say(page, 'And again');
  await page.locator('[data-phase=COMPLETED]', { hasText: 'A second answer.' }).waitFor();
  await button(page.getByRole('article').last(), 'Rewind').click();
  await button(page.getByRole('dialog'), 'Rewind').click();
  await page.getByText('A second answer.').waitFor({ state: 'detached' });
  expect(await timesShown(page, 'Nothing here.')).toBe(1);

  const other = await app.open(`/tasks/${id}`);
  await reaches(other, 'Completed');
  await button(page, 'Delete').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await page.getByRole('textbox', { name: 'New task' }).waitFor();
  await other.getByText('This task has been deleted.').waitFor();
});

test('an image is attached, and a refused message stays in the box', async () => {
  const { page } = await app.start({ input: 'Hello' }, inOrder('Hello.', 'I see it.'));
  await reaches(page, 'Completed');
  const attach = (name: string, buffer: Buffer) =>
    page.getByLabel('Attach images').setInputFiles({ name, mimeType: 'image/png', buffer });
  await page.getByLabel('Message', { exact: true }).fill('What is this?');
  await attach('broken.png', Buffer.from('not an image'));
  await button(page, 'Send').click();
  await page.getByRole('alert').waitFor();

  await button(page, 'Remove broken.png').click();
  await attach('teal.png', await png());
  await button(page, 'Send').click();
  await page.getByText('I see it.').waitFor();
  expect(await page.locator('.request .said').last().innerText()).toContain('What is this?');
  expect(await widthOf(page.getByAltText('Attached image'))).toBe(48);
});

test('a long task opens at its end, and keeps the place of a reader who looks back', async () => {
  const searches = Array.from({ length: 80 }, (_, n) => ({ name: 'list', arguments: { glob: `pattern-${n}` } }));
  const answer = held('Still going', '\n\nand going'.repeat(50));
  const { page } = await app.start({ input: 'Search' }, inOrder({ calls: searches }, answer));
  const isInView = (text: string) =>
    page
      .getByText(text, { exact: true })
      .last()
      .evaluate((element) => {
        const { x, y, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + 1, y + height / 2));
      });
  await until(() => isInView('Still going'), 'the view to be at the end');
  expect(await page.getByText('pattern-0').count()).toBe(0);

  await button(page, /Show earlier/).click();
  await page.getByText('pattern-0').scrollIntoViewIfNeeded();
  answer.release();
  await reaches(page, 'Completed');
  expect(await isInView('pattern-0')).toBe(true);
  await button(page, 'Go to the latest').click();
  await until(() => isInView('and going'), 'the view to be back at the end');
});
