import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { assets } from '../../src/runtime/assets.ts';
import { temporalClientEnv } from '../../src/stack/temporal.ts';
import { runTask, workplace } from '../support/command.ts';
import { silence, startReceiver } from '../support/receiver.ts';
import { processesIn } from '../support/scratch.ts';
import { createDatabase, createNamespace, query } from '../support/shared-servers.ts';
import { until } from '../support/wait.ts';

const holdfast = [process.execPath, assets.cli];
const ONE_WORKER = { HOLDFAST_WORKERS: '1' };
const FOR_ANOTHER_POSTGRES = {
  PGUSER: 'analyst',
  PGDATABASE: 'shop',
  PGSSLMODE: 'require',
  PGSSLNEGOTIATION: 'direct',
  PGOPTIONS: '-c default_transaction_read_only=on',
};

function expectOneLine(result: { code: number; stderr: string }, line: RegExp) {
  expect(result.stderr.trimEnd().split('\n')).toEqual([expect.stringMatching(line)]);
  expect(result.code).toBe(1);
}

async function externalServers() {
  const { address, namespace } = await createNamespace();
  return { DATABASE_URL: await createDatabase(), ...temporalClientEnv(address, namespace) };
}

describe('a start that cannot work says why in one line', () => {
  test('a taken port', async () => {
    const place = await workplace(holdfast);
    const other = createServer().listen(place.port, '127.0.0.1');
    onTestFinished(() => void other.close());
    await once(other, 'listening');
    expectOneLine(await place.run(['up']).ended, new RegExp(`Port ${place.port} is taken.*HOLDFAST_PORT`));
  });

  test('a bad setting', async () => {
    const place = await workplace(holdfast);
    writeFileSync(join(place.folder, '.env'), 'HOLDFAST_WORKERS=two\n');
    expectOneLine(await place.run(['up']).ended, /\.env: HOLDFAST_WORKERS: expected a whole number/);
  });

  test("the default model's key is not set", async () => {
    const place = await workplace(holdfast);
    writeFileSync(
      join(place.folder, 'holdfast.yml'),
      'models: {m: {base_url: "http://127.0.0.1:1", api_key_env: M_KEY}}',
    );
    expectOneLine(await place.run(['up']).ended, /M_KEY is not set/);
  });

  test('a missing program', async () => {
    const place = await workplace(holdfast);
    const cluster = join(place.folder, '.holdfast/stack/postgres');
    mkdirSync(cluster, { recursive: true });
    writeFileSync(join(cluster, 'PG_VERSION'), '99\n');
    symlinkSync('/usr/bin/flock', join(place.folder, 'flock'));
    const withoutConda = { PATH: place.folder, MAMBA_EXE: '', CONDA_EXE: '' };
    const { DATABASE_URL: _, ...temporal } = await externalServers();
    const result = await place.run(['up'], { ...withoutConda, ...temporal, HOLDFAST_SANDBOX: 'external' }).ended;
    expectOneLine(result, /PostgreSQL 99.* was not found.*install it with: .*postgresql.99/);
  });

  test('a role without its database', async () => {
    const place = await workplace(holdfast);
    expectOneLine(await place.run(['worker']).ended, /DATABASE_URL is not set/);
  });
});

test('runs a task, guards its folder, restarts whatever dies, and stops cleanly on Ctrl-C', async () => {
  const place = await workplace(holdfast);
  const proxy = await startReceiver(silence);
  onTestFinished(proxy.close);
  const behindProxy = { https_proxy: proxy.url, no_proxy: '', no_grpc_proxy: '' };
  const up = place.run(['up'], { ...ONE_WORKER, ...FOR_ANOTHER_POSTGRES, ...behindProxy });
  const api = await up.ready();
  expect(await runTask(api, 'first')).toMatchObject({ phase: 'COMPLETED' });
  expect((await fetch(`${api.url}/v1/tasks/first/history`, api)).status).toBe(200);

  expectOneLine(await place.run(['up']).ended, new RegExp(`pid ${up.pid}.* is already running`));
  const stack = join(place.folder, '.holdfast/stack');
  expect(statSync(stack).mode & 0o077).toBe(0);
  const { postgres } = JSON.parse(readFileSync(join(stack, 'ports.json'), 'utf8'));
  await expect(query(`postgres://holdfast:wrong@127.0.0.1:${postgres}/postgres`, 'SELECT')).rejects.toThrow(/password/);

  const before = place.pids();
  expect(Object.keys(before).sort()).toEqual(['api', 'postgres', 'temporal', 'worker-1']);
  for (const pid of Object.values(before)) process.kill(pid, 'SIGKILL');
  await until(() => Object.entries(place.pids()).every(([name, pid]) => pid !== before[name]), 'the restarts');
  expect(await runTask(api, 'second')).toMatchObject({ phase: 'COMPLETED' });
  expect(up.output.stdout).toContain('postgres ended (killed by SIGKILL)');

  process.kill(-up.pid, 'SIGINT');
  expect(await up.ended).toMatchObject({ code: 0, stderr: '' });
  expect(readFileSync(join(place.folder, '.holdfast/logs/postgres.log'), 'utf8')).toMatch(/is shut down\n$/);
  await until(() => processesIn(place.folder).length === 0, 'every process to end');
});

test('comes up again after SIGKILL, ending its own leftovers and no stranger', async () => {
  const place = await workplace(holdfast);
  const first = place.run(['up'], ONE_WORKER);
  const api = await first.ready();
  await runTask(api, 'before');

  // A frozen process cannot notice that its parent has died, so it is left over, holding its port and files.
  const frozen = place.pids();
  for (const pid of Object.values(frozen)) process.kill(pid, 'SIGSTOP');
  await first.stop('SIGKILL');

  const stranger = spawn('sleep', ['600']);
  onTestFinished(() => void stranger.kill());
  const notes = join(place.folder, '.holdfast/stack/pids');
  const reusedPid = readFileSync(join(notes, 'api'), 'utf8').replace(/^\d+/, String(stranger.pid));
  writeFileSync(join(notes, 'worker-9'), reusedPid);

  expect(await place.run(['up'], ONE_WORKER).ready()).toEqual(api);
  expect(processesIn(place.folder).filter((pid) => Object.values(frozen).includes(pid))).toEqual([]);
  expect(stranger.signalCode).toBeNull();
  expect((await fetch(`${api.url}/v1/tasks/before`, api)).status).toBe(200);
  expect(await runTask(api, 'after')).toMatchObject({ phase: 'COMPLETED' });
});

test('starts no server that the settings name, and leaves nothing running when it is killed', async () => {
  const place = await workplace(holdfast);
  const up = place.run(['up'], { ...ONE_WORKER, ...(await externalServers()) });
  expect(await runTask(await up.ready(), 'task')).toMatchObject({ phase: 'COMPLETED' });
  expect(Object.keys(place.pids()).sort()).toEqual(['api', 'worker-1']);

  await up.stop('SIGKILL');
  await until(() => processesIn(place.folder).length === 0, 'every process to end');
});

test('Ctrl-C during the first start leaves nothing running', async () => {
  const place = await workplace(holdfast);
  const up = place.run(['up']);
  await until(() => up.output.stdout.includes('Creating the database'), 'the first start');
  process.kill(-up.pid, 'SIGINT');
  expect(await up.ended).toMatchObject({ code: 0, stderr: '' });
  await until(() => processesIn(place.folder).length === 0, 'every process to end');
});
