// The restore that docs/operations.md describes: a dump of Postgres and the data folder, with Temporal's data lost.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findPostgres } from '../../src/stack/programs.ts';
import { temporalClientEnv } from '../../src/stack/temporal.ts';
import { sceneStack } from '../support/scene-stack.ts';
import { createDatabase, createNamespace } from '../support/shared-servers.ts';
import { call, ended, holding, partWhere, pendingDecision } from '../support/tasks.ts';

const { stack, model, client } = await sceneStack();

async function copyOfDatabase() {
  const [bin, copy] = await Promise.all([findPostgres(undefined, () => {}), createDatabase()]);
  const dump = execFileSync(join(bin, 'pg_dump'), ['--format=custom', '--dbname', stack.databaseUrl]);
  execFileSync(join(bin, 'pg_restore'), ['--exit-on-error', '--dbname', copy], { input: dump });
  return copy;
}

test('a dump serves with an empty Temporal: turns read the same, and every task can go on', async () => {
  const append = call('shell', { command: 'echo ran >> log' });
  const finished = await client.submit({ input: model.add(append, 'First.', 'Second.').input });
  const waiting = await client.submit({ input: model.add(append, 'Approved.').input, permissions: { shell: 'ask' } });
  const running = await client.submit({ input: model.add(append, holding('Half'), 'Again.').input });
  await ended(client, finished.id);
  const decision = await pendingDecision(client, waiting.id);
  await partWhere(client, running.id, ({ text }) => text);
  const turns = await client.turns(finished.id);

  const { address, namespace } = await createNamespace();
  const restored = { DATABASE_URL: await copyOfDatabase(), ...temporalClientEnv(address, namespace) };
  for (const role of [stack.api, ...stack.workers]) await role.kill();
  Object.assign(stack.api.launch.env, restored);
  await stack.api.start();
  expect(await client.turns(finished.id)).toEqual(turns);
  await client.cancel(running.id);
  await stack.startWorker(restored);

  expect(await ended(client, running.id)).toMatchObject({ phase: 'CANCELLED' });
  await client.send(running.id, 'Go on');
  await client.send(finished.id, 'More');
  await client.decide(waiting.id, decision.id, { approve: true });
  const tasks = await Promise.all([finished, waiting, running].map(({ id }) => ended(client, id)));
  expect(tasks.map(({ output }) => output)).toEqual(['Second.', 'Approved.', 'Again.']);
  for (const { workspace } of tasks) expect(readFileSync(join(workspace.path, 'log'), 'utf8')).toBe('ran\n');
});
