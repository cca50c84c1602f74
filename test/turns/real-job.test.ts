import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { makeScratch, removeScratch } from '../support/scratch.ts';
import { call, ended, lastTurn } from '../support/tasks.ts';

const TOKEN = 'token-4f9a1c77e2';
const { stack, model, client } = await sceneStack({
  config: { secrets: ['PUSH_TOKEN', 'UNSET'] },
  env: { PUSH_TOKEN: TOKEN },
});

const folder = makeScratch('repository');
afterAll(() => removeScratch(folder));
const sh = (script, input?) => execFileSync('sh', ['-ec', script], { cwd: folder, input, maxBuffer: 2 ** 24 });

test('a repository is put in, its failing tests are fixed and committed, and the patch applies', async () => {
  writeFileSync(join(folder, 'sum.js'), 'exports.sum = (a, b) => a - b;\n');
  writeFileSync(
    join(folder, 'sum.test.js'),
    "require('node:test')('adds', () => require('node:assert').equal(require('./sum').sum(2, 3), 5));\n",
  );
  writeFileSync(join(folder, 'AGENTS.md'), '\ufeffCommit when the tests pass.\r\n');
  sh('git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm start');
  const files = sh('find . -type f').toString().trim().split('\n');
  await Promise.all(files.map((file) => client.writeFile('repository', file, readFileSync(join(folder, file)))));

  const { input, requests } = model.add(
    call('shell', { command: 'node --test' }),
    call('edit', { path: 'sum.js', old_text: 'a - b', new_text: 'a + b' }),
    call('shell', { command: 'node --test && git commit -qam "Fix sum" && git log --format=%s' }),
    'Fixed.',
  );
  const { id } = await client.submit({ input, workspace: { name: 'repository' } });
  expect(await ended(client, id)).toMatchObject({ phase: 'COMPLETED' });
  const [failing, , passing] = requests.at(-1).results;
  expect(failing).toMatch(/fail 1/);
  expect(passing).toMatch(/pass 1[\s\S]*Fix sum\nstart/);
  expect(requests[0].body.messages[0].content).toContain('Commit when the tests pass.');

  sh('git apply', await client.diff(id));
  expect(readFileSync(join(folder, 'sum.js'), 'utf8')).toBe('exports.sum = (a, b) => a + b;\n');
});

test('commands get env and secrets, and a secret is never stored or shown', async () => {
  const command = `echo "$GREETING $PUSH_TOKEN"; printf %s "$PUSH_TOKEN" | wc -c; env | grep -c -E 'HOLDFAST|DATABASE|TEMPORAL'`;
  const { input, requests } = model.add(call('shell', { command }), 'Done.');
  const { id } = await client.submit({ input, env: { GREETING: 'hello' }, secrets: ['PUSH_TOKEN'] });
  await ended(client, id);
  expect((await lastTurn(client, id)).parts[0].output).toMatch(new RegExp(`^hello \\[secret\\]\\n${TOKEN.length}\\n`));

  const database = new pg.Client(stack.databaseUrl);
  await database.connect();
  const { rows } = await database.query(`select database_to_xml(true, false, '') as everything`);
  await database.end();
  expect(rows[0].everything).toContain('GREETING');
  expect([rows[0].everything, JSON.stringify(requests.map(({ body }) => body)), ...stack.logs].join()).not.toContain(
    TOKEN,
  );
  expect(sh(`grep -rl ${TOKEN} '${stack.dataDir}' || true`).toString()).toBe('');
});

test('a secret that the worker lacks fails the turn by name', async () => {
  const { id } = await client.submit({ input: 'x', secrets: ['UNSET'] });
  expect(await ended(client, id)).toMatchObject({
    error: { code: 'secret_not_set', message: expect.stringContaining('UNSET') },
  });
});
