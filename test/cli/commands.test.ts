import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { afterAll, describe, expect, test } from 'vitest';
import { userMachine } from '../support/cli.ts';
import { startStack } from '../support/stack.ts';
import { call, clientOf, ended, gate, holding, partWhere, pendingDecision, scenes } from '../support/tasks.ts';

const { script, add } = scenes();
const stack = await startStack({ script });
const client = clientOf(stack);
const user = userMachine(stack);
afterAll(() => Promise.all([stack.stop(), user.remove()]));

const occurrences = (text, wanted) => text.split(wanted).length - 1;
const echoResult = ({ results }) => `Got ${results.at(-1)}`;

describe.concurrent('with a healthy stack', () => {
  test('run puts the answer alone on standard output, and later commands find the task', async () => {
    const { input } = add(call('shell', { command: 'echo made | tee out.txt' }), 'All done.', 'Second answer.');
    const run = await user.run(['run', input, '--id', 'first', '--metadata', 'team=a=b']);
    expect(run).toMatchObject({ code: 0, stdout: 'All done.\n', stderr: expect.stringContaining('│ made') });

    expect((await user.run(['diff', 'first'])).stdout).toContain('+made');
    const sent = await user.run(['send', 'first', 'More']);
    expect(sent.stdout).toBe('Second answer.\n');
    expect(sent.stderr).not.toContain('All done.');

    await user.run(['rewind', 'first']);
    const [shown, listed] = await Promise.all([
      user.run(['show', 'first']),
      user.run(['list', '--metadata', 'team=a=b', '--json']),
    ]);
    expect(shown.stdout).toMatch(/All done\.\s+COMPLETED/);
    expect(JSON.parse(listed.stdout).data).toMatchObject([{ id: 'first', phase: 'COMPLETED' }]);

    await user.run(['delete', 'first']);
    expect(await user.run(['show', 'first'])).toMatchObject({ code: 2, stderr: expect.stringContaining('no task') });
  });

  test('a pipe and an image join the request', async () => {
    const { input, requests } = add('Seen.');
    const image = join(user.newFolder(), 'dot.png');
    await sharp({ create: { width: 4, height: 4, channels: 3, background: 'red' } }).toFile(image);
    const run = await user.run(['run', input, '-', '--image', image, '--json'], { stdin: '\uFEFFpiped ü' });

    expect(JSON.parse(run.stdout)).toMatchObject({ phase: 'COMPLETED', output: 'Seen.' });
    expect(requests[0].body.messages.at(-1).content).toMatchObject([
      { text: `${input}\n\npiped ü` },
      { type: 'image_url' },
    ]);
  });

  test('a failure exits 1 and is shown once, and retry goes on', async () => {
    const { input } = add({ status: 401, error: 'Key revoked' }, 'Better.');
    const run = await user.run(['run', input, '--id', 'failing']);
    expect([run.code, run.stdout, occurrences(run.stderr, 'Key revoked')]).toEqual([1, '', 1]);
    expect(await user.run(['retry', 'failing'])).toMatchObject({ code: 0, stdout: 'Better.\n' });
  });

  test('with no terminal, a decision exits 4 and is answered by a command', async () => {
    const { input, requests } = add(
      call('shell', { command: 'echo first' }),
      call('ask_user', { questions: [{ text: 'Colour?', options: ['red', 'blue'] }, { text: 'Name?' }] }),
      echoResult,
    );
    const run = await user.run(['run', input, '--id', 'asking', '--ask', 'shell']);
    expect(run).toMatchObject({ code: 4, stderr: expect.stringContaining('holdfast approve asking') });

    expect((await user.run(['deny', 'asking', 'Not', 'now', '--follow'])).code).toBe(4);
    expect(requests[1].results[0]).toContain('Not now');
    expect(await user.run(['answer', 'asking', '2'])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/Name\?/),
    });
    expect((await user.run(['answer', 'asking', '2', 'Ada', '-f'])).stdout).toMatch(/blue.*Ada/s);
  });

  test.skipIf(process.platform !== 'linux')('a terminal asks, and drops a prompt answered elsewhere', async () => {
    const { input } = add(call('shell', { command: 'echo one' }), call('shell', { command: 'echo two' }), echoResult);
    const run = user.start(['run', input, '--id', 'prompting', '--ask', 'shell'], { terminal: true });
    await run.prints('Allow?');
    run.type('y\r');
    await partWhere(client, 'prompting', ({ output }) => output === 'one\n');
    await pendingDecision(client, 'prompting');
    await user.run(['approve', 'prompting']);
    expect(await run.done).toMatchObject({ code: 0, stdout: expect.stringContaining('Got two') });
  });

  test('Ctrl-C detaches, steer joins the turn, and a cancel exits 3', async () => {
    const { input } = add(holding('Thinking'), holding('Steered'));
    const run = user.start(['run', input, '--id', 'long']);
    await run.prints(input);
    expect(await run.stop('SIGINT')).toMatchObject({
      code: 130,
      stderr: expect.stringContaining('holdfast cancel long'),
    });

    const follower = user.start(['follow', 'long', '--json']);
    await follower.prints('Thinking');
    await user.run(['steer', 'long', 'Go left']);
    await follower.prints('Steered');
    expect((await user.run(['cancel', 'long'])).stdout).toContain('CANCELLED');
    const { code, stdout } = await follower.done;
    expect(code).toBe(3);
    expect(JSON.parse(stdout.trimEnd().split('\n').at(-1))).toMatchObject({ task: { phase: 'CANCELLED' } });
  });

  test('mistakes exit 2 and name their cause', async () => {
    const schema = join(user.newFolder(), 'schema.json');
    writeFileSync(schema, '{oops');
    const mistakes = [
      [['run'], 'Say what to do'],
      [['run', 'x', '--max-cost', 'lots'], 'above zero'],
      [['run', 'x', '--schema', schema], 'schema.json is not JSON'],
      [['run', 'x', '--dir', 'nowhere'], '"nowhere" is not a folder'],
    ];
    for (const [args, cause] of mistakes) {
      expect(await user.run(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
    }
  });
});

test('nothing is printed twice when the worker and the API are killed', async () => {
  const killed = gate();
  const { input } = add(
    call('shell', { command: 'echo bef$()ore; until [ -e go ]; do sleep 0.05; done; echo aft$()er' }),
    holding('Withdrawn text'),
    () => killed.opened.then(() => 'The answer.'),
  );
  const run = user.start(['run', input, '--id', 'crashing', '--workspace', 'crashing']);
  await run.prints('before');
  await stack.api.restart();
  await client.writeFile('crashing', 'go', '');
  await partWhere(client, 'crashing', ({ partial }) => partial);
  await stack.workers[0].restart();
  killed.open();
  await ended(client, 'crashing');

  const { code, stdout, stderr } = await run.done;
  expect([code, stdout]).toEqual([0, 'The answer.\n']);
  const counts = ['before', 'after', 'Withdrawn', 'Recovered:'].map((text) => occurrences(stderr, text));
  expect(counts).toEqual([1, 1, 0, 1]);
});
