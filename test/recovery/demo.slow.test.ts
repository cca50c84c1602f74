import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { assets } from '../../src/runtime/assets.ts';
import { cleanEnv, makeScratch, processesIn, removeScratch } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

/** In a folder whose settings are for another stack, and would break this one. */
function startDemo(onTestFinished) {
  const folder = makeScratch('demo');
  onTestFinished(() => removeScratch(folder));
  writeFileSync(join(folder, '.env'), 'HOLDFAST_WORKERS=0\n');
  const env = { ...cleanEnv(), TMPDIR: folder, DATABASE_URL: 'not for the demo', HOLDFAST_MODEL: 'unheard-of' };
  const child = spawn(process.execPath, [assets.cli, 'demo'], { cwd: folder, env });
  const demo = {
    child,
    output: '',
    closed: once(child, 'close'),
    leftovers: () => [...readdirSync(folder).filter((name) => name !== '.env'), ...processesIn(folder)],
  };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (demo.output += text));
  return demo;
}

test('the demo kills two workers, reports what it measured and leaves nothing', async ({ expect, onTestFinished }) => {
  const demo = startDemo(onTestFinished);
  expect(await demo.closed, demo.output).toEqual([0, null]);
  expect(new Set(demo.output.match(/kill -9 \d+/g)).size).toBe(2);
  expect(demo.output).toMatch(/during the command +resumed in \d+ ms\n.*in mid-answer +resumed in \d+ ms/);
  expect(demo.output).toMatch(/The command ran +1 time/);
  expect(demo.leftovers()).toEqual([]);
});

test('Ctrl-C during its command leaves nothing either', async ({ expect, onTestFinished }) => {
  const demo = startDemo(onTestFinished);
  await until(() => demo.output.includes('migrated users'), 'the command');
  demo.child.kill('SIGINT');
  expect(await demo.closed, demo.output).toEqual([130, null]);
  expect(demo.leftovers()).toEqual([]);
});
