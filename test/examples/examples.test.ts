import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import type { Script } from '../../src/stack/scripted-model.ts';
import { makeScratch, removeScratch } from '../support/scratch.ts';
import { startStack } from '../support/stack.ts';
import { call, clientOf, gate } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const EXAMPLES = join(import.meta.dirname, '../../examples');

const supportAgent: Script = ({ results: [orders, refund] }) => {
  if (!orders) return call('list_orders');
  const teapot = JSON.parse(orders).find(({ item }) => item === 'Teapot');
  return refund ? `Of ${JSON.parse(orders).length} orders: ${refund}` : call('refund', { order: teapot.id });
};

const morning = gate();
const coder: Script = async ({ results }) => {
  if (results.length === 0) return call('edit', { path: 'src/main.js', old_text: 'var', new_text: 'const' });
  await morning.opened;
  return 'Replaced one var.';
};

const folder = makeScratch('examples');
const stack = await startStack({
  script: (request) => (request.tools.includes('refund') ? supportAgent : coder)(request),
  config: parse(readFileSync(join(EXAMPLES, 'holdfast.yml'), 'utf8')),
});
const client = clientOf(stack);
afterAll(() => stack.stop().then(() => removeScratch(folder)));

function run(example: string, ...args: string[]) {
  const command = ['--import', import.meta.resolve('tsx'), join(EXAMPLES, example), ...args];
  const running = promisify(execFile)(process.execPath, command, { cwd: folder, env: stack.env });
  let output = '';
  running.child.stdout.on('data', (text) => (output += text));
  return Object.assign(running, { said: (words: string) => until(() => output.includes(words), `"${words}"`) });
}

test.concurrent.for([
  ['refunds once when that is approved', 'y', 1, 'Of 2 orders: Refunded $40.'],
  ['refunds nothing when that is denied', 'n', 0, 'Of 2 orders: [denied]'],
])('the support agent %s', async ([, reply, refunds, answer]) => {
  const agent = run('support-agent.ts');
  await agent.said('Approve refund {"order":"A-1"}?');
  agent.child.stdin.end(`${reply}\n`);
  const { stdout } = await agent;
  expect(stdout.match(/Shop: refunded/g) ?? []).toHaveLength(refunds);
  expect(stdout).toContain(answer);
});

test.concurrent('the overnight run goes on without its script, and leaves patches that apply', async () => {
  const names = ['api', 'web'];
  const git = (name: string, ...args: string[]) => execFileSync('git', ['-C', join(folder, name), ...args]);
  for (const name of names) {
    mkdirSync(join(folder, name, 'src'), { recursive: true });
    writeFileSync(join(folder, name, 'src/main.js'), `var name = '${name}';\n`);
    git(name, 'init', '--quiet');
    git(name, 'add', '.');
  }

  const evening = run('overnight.ts', 'Replace var', ...names);
  await evening.said('2 tasks have started');
  evening.child.kill('SIGKILL');
  await expect(evening).rejects.toMatchObject({ signal: 'SIGKILL' });
  morning.open();

  const { stdout } = await run('overnight.ts', 'Replace var', ...names);
  expect(stdout.match(/COMPLETED: Replaced one var\./g)).toHaveLength(2);
  expect((await client.list()).data.filter(({ metadata }) => metadata.overnight)).toHaveLength(2);
  for (const name of names) {
    const patch = readdirSync(folder).find((file) => file.startsWith(`${name}-`));
    git(name, 'apply', join(folder, patch));
    expect(readFileSync(join(folder, name, 'src/main.js'), 'utf8')).toBe(`const name = '${name}';\n`);
  }
});
