import { readdirSync } from 'node:fs';
import pg from 'pg';
import { expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { query } from '../support/shared-servers.ts';
import { call, gate, holding, UNTIL_GO } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { stage } from './support.ts';

const world = await sceneStack();
const { stack, client } = world;

/** Holds up the commit of the `type` event of each named task, until it is released. */
async function holdCommits(held: Record<string, string>) {
  const holder = new pg.Client(stack.databaseUrl);
  await holder.connect();
  await holder.query(`
    select pg_advisory_lock(1);
    create table held (task text, type text);
    create function hold() returns trigger language plpgsql as $$ begin
      perform pg_advisory_xact_lock_shared(1) from held join tasks on id = task where key = new.task_key and type = new.type;
      return new;
    end $$;
    create trigger hold before insert on events for each row execute function hold()`);
  await holder.query('insert into held select * from json_each_text($1)', [held]);
  const waiting = `select from pg_stat_activity where wait_event = 'advisory' and datname = current_database()`;
  return {
    reached: () =>
      until(async () => (await query(stack.databaseUrl, waiting)).length >= Object.keys(held).length, 'the commits'),
    release: () => holder.end(),
  };
}

test('a frozen worker that wakes after its tasks have moved on changes neither journal nor files', async () => {
  const [frozen] = stack.workers;
  const points = { 'write-claimed': 'tool.started', 'write-ready': 'tool.prepared', 'edit-ready': 'tool.prepared' };
  const [begin, rest] = [gate(), gate()];
  const commits = await holdCommits(points);
  const changes = {
    write: call('write', { path: 'a.txt', content: 'x+' }),
    edit: call('edit', { path: 'a.txt', old_text: 'x', new_text: 'x+' }),
  };
  const later = call('shell', { command: `printf ' later' >> a.txt; echo changed; ${UNTIL_GO}` });
  const changing = await Promise.all(
    Object.keys(points).map(async (id) => {
      const task = await stage(world, [() => begin.opened.then(() => changes[id.split('-')[0]]), later, 'Done.'], {
        id,
      });
      await until(() => task.requests.length, 'the first request');
      await client.writeFile(task.submitted.workspace.name, 'a.txt', 'x');
      return task;
    }),
  );
  const talking = await stage(world, [
    holding(
      'Stale ',
      rest.opened.then(() => 'answer.'),
    ),
    'Fresh answer.',
  ]);
  await talking.streaming('Stale ');
  begin.open();
  await commits.reached();
  await frozen.kill('SIGSTOP');
  await commits.release();
  rest.open();

  await stack.startWorker();
  await talking.ended();
  for (const task of changing) await task.printed('changed\n');
  const tasks = [talking, ...changing];
  const journals = await Promise.all(tasks.map((task) => task.journal()));
  await frozen.kill('SIGCONT');
  // It exits only once its steps have let go.
  await frozen.kill('SIGTERM');

  expect(await Promise.all(tasks.map((task) => task.journal()))).toEqual(journals);
  expect(await talking.outline()).toEqual(['text: Fresh answer.']);
  for (const task of changing) {
    expect([readdirSync(task.folder), task.file('a.txt')]).toEqual([['a.txt'], 'x+ later']);
    await task.go();
    expect(await task.ended()).toMatchObject({ phase: 'COMPLETED' });
  }
});
