import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { compact } from '../../src/model/compaction.ts';
import { demoScript } from '../../src/stack/demo-model.ts';
import { scriptedProvider } from '../support/scripted-provider.ts';
import { ask, Journal, tool } from './support.ts';

const REQUEST = 'write a script and run it';
const LABEL = /fixed script.*OPENAI_BASE_URL/s;

async function demoTask(tools = ['write', 'shell']) {
  const journal = new Journal((await scriptedProvider(demoScript)).model);
  journal.setup = { tools: tools.map(tool) };
  return journal;
}

/** Asks the demo model for its next reply, and journals it. */
async function next(journal) {
  const reply = await ask(journal.model, await journal.prompt());
  return { text: reply.text, call: journal.reply(reply)[0] };
}

test('writes a script, runs it and quotes what it printed, noting a steer', async () => {
  const journal = (await demoTask()).start(REQUEST);
  const { call: write } = await next(journal);
  journal.result(write, 'Written.');
  journal.steer('Faster!');
  const { call: shell } = await next(journal);
  expect(shell).toMatchObject({ name: 'shell', arguments: { command: `sh ${write.arguments.path}` } });
  journal.result(shell, execFileSync('sh', { input: write.arguments.content, encoding: 'utf8' }));

  const { text } = await next(journal);
  expect(text).toMatch(/```text\n2 3 5 7 11 13 17 19 23 29 ?\nSum: 129\n```.*Faster!/s);
  expect(text).toMatch(LABEL);
  journal.end();
  expect((await next(journal.start('Do it again'))).call.name).toBe('write');
});

test('stops at a denial', async () => {
  const journal = (await demoTask()).start(REQUEST);
  journal.result((await next(journal)).call, 'Not today', { status: 'denied' });
  expect((await next(journal)).text).toMatch(/not allowed to write.*Not today.*fixed script/s);
});

test('starts afresh after a cancelled turn', async () => {
  const journal = (await demoTask()).start(REQUEST);
  journal.result((await next(journal)).call, 'Stopped', { status: 'cancelled' });
  journal.end('CANCELLED');
  expect((await next(journal.start('Hello'))).text).toMatch(/^You said: "Hello".*fixed script/s);
});

test('says when it has no tools', async () => {
  expect((await next((await demoTask([])).start(REQUEST))).text).toMatch(/does not give me.*fixed script/s);
});

test('writes a summary when asked for one', async () => {
  const journal = (await demoTask()).start(REQUEST);
  journal.round('Written.');
  const { summary } = await compact({ ...journal.inputs, signal: new AbortController().signal, overflowed: true });
  expect(summary).toMatch(/^The user tried the demo model/);
});
