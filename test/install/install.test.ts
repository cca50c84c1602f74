// Installs the package as a user would, outside the checkout. Needs the npm registry.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { assets } from '../../src/runtime/assets.ts';
import { runTask, workplace } from '../support/command.ts';
import { makeScratch, removeScratch } from '../support/scratch.ts';

const INSTALL_TIMEOUT_MS = 600_000;
const checkout = dirname(assets.manifest);

// `npm run` leaves variables that would tie the inner npm to this checkout.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_|^NODE_ENV$/.test(name)));
const shell = (cwd: string, command: string) =>
  execFileSync('sh', ['-c', command], { cwd, env, encoding: 'utf8', stdio: 'pipe' });

let repository: string;

beforeAll(() => {
  repository = makeScratch('repository');
  const files = shell(checkout, 'git ls-files -z --cached --others --exclude-standard').split('\0');
  for (const file of files.filter((file) => file && existsSync(join(checkout, file)))) {
    cpSync(join(checkout, file), join(repository, file));
  }
  shell(repository, 'git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm Copy');
  return () => removeScratch(repository);
});

describe.each([
  ['a git URL', () => `git+file://${repository}`],
  [
    'a tarball',
    () =>
      join(repository, shell(repository, 'npm ci --prefer-offline --ignore-scripts >&2 && npm pack --silent').trim()),
  ],
])('installed from %s', (_, source) => {
  let project: string;
  const holdfast = () => workplace([join(project, 'node_modules/.bin/holdfast')]);

  beforeAll(() => {
    project = makeScratch('project');
    writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
    shell(project, `npm install --prefer-offline --no-audit --no-fund '${source()}'`);
  }, INSTALL_TIMEOUT_MS);
  afterAll(() => removeScratch(project));

  test('holdfast up serves the console and runs a task', async () => {
    const api = await (await holdfast()).run(['up']).ready();
    expect(await (await fetch(api.url)).text()).toContain('<script');
    expect(await runTask(api, 'task')).toMatchObject({ phase: 'COMPLETED' });
  });

  test('holdfast demo keeps its promise', async () => {
    const demo = await (await holdfast()).run(['demo']).ended;
    expect(demo).toMatchObject({ code: 0, stdout: expect.stringContaining('nothing ran twice') });
  });

  test('holdfast/client loads, and has types', () => {
    const source = "import { Holdfast } from 'holdfast/client'; console.log(typeof Holdfast);";
    for (const name of ['use.js', 'use.ts']) writeFileSync(join(project, name), source);
    expect(shell(project, 'node use.js')).toBe('function\n');
    expect(shell(project, `'${checkout}/node_modules/.bin/tsc' --noEmit --strict --module nodenext use.ts`)).toBe('');
  });
});
