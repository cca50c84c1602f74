import { expect, test } from 'vitest';
import { decisionView, interpret } from '../../src/cli/terminal/decisions.ts';
import { outputLines, safeJson } from '../../src/cli/terminal/text.ts';
import { Transcript } from '../../src/cli/terminal/transcript.ts';
import { fold } from '../../src/client/index.ts';

function play(events, options) {
  const printed = { progress: '', result: '' };
  const sink = (name) => (text) => {
    printed[name] += `${text}\n`;
  };
  const transcript = new Transcript({ progress: sink('progress'), result: sink('result') }, options);
  let turns = [];
  for (const event of [{ type: 'turn.started', input: [{ type: 'text', text: 'Go' }] }, ...events]) {
    turns = fold(turns, { turn: 't', phase: 'RUNNING', ...event });
    transcript.printSettled(turns[0]);
  }
  return { ...printed, live: transcript.unsettled(turns[0]).join('\n') };
}

const says = (text, calls = []) => ({ type: 'model.completed', text, reasoning: '', calls });
const streams = (text) => ({ type: 'model.delta', kind: 'text', text });
const recovered = { type: 'run.started', run: 2, phase: 'RESUMING' };
const completed = { type: 'turn.ended', outcome: { phase: 'COMPLETED' }, phase: 'COMPLETED' };
const failed = (message) => ({
  type: 'turn.ended',
  outcome: { phase: 'FAILED', error: { code: 'oops', message } },
  phase: 'FAILED',
});
const command = [
  says('Let me look.', [{ id: 'c', step: 's', name: 'shell', arguments: { command: 'make' } }]),
  { type: 'tool.started', step: 's' },
];
const prints = (text) => ({ type: 'tool.delta', step: 's', text });

test('text that may be withdrawn is only ever live, and the answer alone is the result', () => {
  expect(play([streams('Half an')])).toEqual({ progress: '❯ Go\n', result: '', live: '\nHalf an' });
  const { progress, result, live } = play([
    streams('Half an'),
    recovered,
    streams('All'),
    says('All of it'),
    completed,
  ]);
  expect(progress).not.toMatch(/Half|All/);
  expect({ result, live }).toEqual({ result: 'All of it\n', live: '' });
});

test.each([
  ['extends', 'one\ntwo\nthree\n[exit 1]'],
  ['cuts', 'one\n[cut]\nthree\n[exit 1]'],
])('streamed output is not repeated by a result that %s it', (_, output) => {
  const ending = { type: 'tool.completed', step: 's', status: 'error', output };
  const { progress } = play([...command, prints('one\ntw'), recovered, prints('o\nthr'), ending], {
    streamOutput: true,
  });
  for (const text of ['Let me look.', 'shell make', '│ one', '│ two', '│ three', '[exit 1]']) {
    expect(progress.split(text), text).toHaveLength(2);
  }
});

test('each failure of a retried turn is shown once', () => {
  const { progress } = play([failed('First'), { type: 'task' }, { type: 'turn.retried' }, failed('Second')]);
  expect(progress.match(/First|Second/g)).toEqual(['First', 'Second']);
});

test('no control character from a model or a command reaches the terminal', () => {
  const nasty = 'a\x1b]52;c;ZXZpbA==\x07b\x1b[2Jc\x9b1Ad\x08e\rf\x1b';
  const call = { id: 'c', step: 's', name: nasty, arguments: { command: nasty } };
  const ending = { type: 'tool.completed', step: 's', status: 'ok', output: nasty };
  const events = [
    says(nasty, [call]),
    { type: 'tool.started', step: 's' },
    prints(`${nasty}\n`),
    ending,
    failed(nasty),
  ];
  for (const options of [{}, { verbose: true, streamOutput: true }]) {
    expect(play(events, options).progress).not.toMatch(/[^\P{Cc}\n]/u);
  }
  expect(safeJson(nasty)).not.toMatch(/\p{Cc}/u);
  expect(JSON.parse(safeJson(nasty))).toBe(nasty);
  expect(outputLines('\x1b[32mok\x1b[0m\r\n10%\r100%\n')).toEqual(['ok', '100%']);
});

test('an approval shows every character of the command', () => {
  const args = { command: `echo hi\x1b]0;; touch x\x07\r\u202e${'\n:'.repeat(50)}; touch last` };
  const view = decisionView({ kind: 'approval', name: 'shell', arguments: args, reason: 'No sandbox.' });
  expect(view).toContain('echo hi\\u{1b}]0;; touch x\\u{7}\\u{d}\\u{202e}');
  expect(view).toMatch(/touch last\n.*No sandbox\./);
});

test.each([
  [{ options: ['red', 'blue'] }, '2', 'blue'],
  [{ options: ['red', 'blue'] }, '7', '7'],
  [{ options: ['4', '1'] }, '1', '1'],
  [{ options: ['red', 'blue'], multiple: true }, '2, 1', ['blue', 'red']],
  [{ options: ['red', 'blue'], multiple: true }, 'neither, thanks', ['neither, thanks']],
  [{}, '1', '1'],
])('%j answered with %j means %j', (question, reply, meaning) => {
  expect(interpret(question, reply)).toEqual(meaning);
});
