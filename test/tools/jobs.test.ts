import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { WorkspaceUnavailable } from '../../src/domain/errors.ts';
import { removeTaskData } from '../../src/workspace/sessions.ts';
import { processesIn } from '../support/scratch.ts';
import { until } from '../support/wait.ts';
import { hostProcess, openWorkspace, waitFor, writeFiles } from '../support/workspace.ts';

const NO_STOP = { stop: false, secrets: {} };
const SERVER = `node -e "require('http').createServer((q, s) => s.end('served')).listen(8000, () => fs.writeFileSync('up', ''))"`;
const CLIENT = `node -e "fetch('http://localhost:8000').then((r) => r.text()).then(console.log, () => console.log('refused'))"`;

test('attempts that race, let go and come late all share one run of the command', async () => {
  const { request, run, otherHost, root, read } = await openWorkspace();
  const call = request('shell', { command: `echo once >>log; echo start; ${waitFor('go')}; echo end` });
  const first = new AbortController();
  const seen = ['', '', ''];
  const attempt = (at: number, signal = new AbortController().signal) =>
    run(call, { signal, output: (text) => (seen[at] += text) }, otherHost());
  const [aborted, second] = [attempt(0, first.signal), attempt(1)];
  await until(() => seen[0] && seen[1], 'both to see output');
  first.abort(new Error('let go'));
  await expect(aborted).rejects.toThrow('let go');
  writeFiles(root, { go: '' });
  expect(await second).toEqual({ status: 'ok', output: 'start\nend\n' });
  expect(await attempt(2)).toEqual(await second);
  expect(seen).toEqual(['start\n', 'start\nend\n', 'start\nend\n']);
  expect(read('log')).toBe('once\n');
});

test("a command, a server and their network outlive the worker, but not the session's end", async () => {
  const { request, run, sh, options, root, read, host, session, dataDir, sessionFolder } = await openWorkspace();
  const server = request('shell', { command: SERVER, background: true });
  const command = request('shell', { command: `echo once >>log; export KEPT=yes; ${waitFor('go')}; echo finished` });
  const worker = spawn(
    ...hostProcess(`const host = createWorkspaceHost(${JSON.stringify(options)});
      for (const request of ${JSON.stringify([server, command])}) await host.run(request, hooks);`),
  );
  await until(() => existsSync(join(root, 'up')) && read('log'), 'both to run');
  worker.kill('SIGKILL');
  await once(worker, 'exit');

  writeFiles(root, { go: '' });
  expect((await run(command)).output).toBe('finished\n');
  expect(read('log')).toBe('once\n');
  expect(await sh(`echo $KEPT; ${CLIENT}`)).toBe('yes\nserved\n');
  const stranger = await openWorkspace({ dataDir, task: 'other' });
  expect(await stranger.sh(CLIENT)).toBe('refused\n');

  await host.close(session);
  expect(existsSync(sessionFolder())).toBe(false);
  await until(() => processesIn(sessionFolder()).length + processesIn(root).length === 0, 'all to end', 2000);
});

test.each(['auto', 'external'] as const)('a job that died is unknown and not run again (%s)', async (sandbox) => {
  const { request, run, read, sessionFolder, dataDir } = await openWorkspace({ sandbox });
  const call = request('shell', { command: `echo once >>log; echo begun; exec -a ${dataDir}/left sleep 600` });
  let seen = '';
  const running = run(call, { output: (text) => (seen += text) });
  await until(() => seen && processesIn(`${dataDir}/left`).length, 'the command');
  for (const pid of processesIn(join(sessionFolder(), 'jobs'))) process.kill(pid, 'SIGKILL');
  expect(await running).toEqual({ status: 'unknown', output: expect.stringMatching(/^begun\n.*unknown/) });
  expect((await run(call)).status).toBe('unknown');
  expect(read('log')).toBe('once\n');
  await until(() => processesIn(`${dataDir}/left`).length === 0, 'the command to end');
});

test('a call that was abandoned, or whose session is over, never starts', async () => {
  const { request, run, call, host, session, root, sessionFolder } = await openWorkspace();
  const touch = request('shell', { command: 'touch ran' });
  expect((await host.abandon(touch)).status).toBe('cancelled');
  expect((await run(touch)).status).toBe('cancelled');
  await host.close(session);
  await expect(call('shell', { command: 'touch ran' })).rejects.toThrow('is over');
  await expect(call('write', { path: 'a/b', content: '' })).rejects.toThrow('is over');
  expect((await host.abandon(touch)).status).toBe('cancelled');
  expect(readdirSync(root)).toEqual([]);
  expect(existsSync(sessionFolder())).toBe(false);
});

test('closing while commands start leaves nothing behind', async () => {
  const { call, host, session, root, sessionFolder } = await openWorkspace();
  const calls = Promise.allSettled(Array.from({ length: 8 }, () => call('shell', { command: 'touch a; sleep 600' })));
  await until(() => existsSync(join(root, 'a')), 'one to start');
  await host.close(session);
  await calls;
  expect(existsSync(sessionFolder())).toBe(false);
  await until(() => processesIn(sessionFolder()).length + processesIn(root).length === 0, 'all to end', 2000);
});

test('background jobs are shown, waited for, killed and reported', async () => {
  const { call, background, host, session, root, nextTurn, sh } = await openWorkspace();
  const id = await background(`cd /; echo early; ${waitFor('/workspace/go')}; echo late; exit 2`);
  const [killed, stopped] = [await background('sleep 600'), await background('sleep 600')];
  await until(
    async () => /Still running.*\nearly/.test((await call('job', { id, action: 'output' })).output),
    'output',
  );
  expect(await call('job', { id, action: 'wait', timeout_s: 0.01 })).not.toHaveProperty('job');
  expect(await host.endedJobs(session, [id, killed], NO_STOP)).toEqual([]);
  expect(await host.waitForJobs(10)).toBe(false);

  const waiting = call('job', { id, action: 'wait' });
  writeFiles(root, { go: '' });
  const text = `[${id}: Exit code 2.]\nearly\nlate\n`;
  expect(await waiting).toEqual({ status: 'error', output: text, job: { id, ended: true } });
  expect(await host.endedJobs(session, [id, killed], NO_STOP)).toEqual([{ id, text }]);
  expect(await call('job', { id: killed, action: 'kill' })).toMatchObject({ status: 'ok', job: { ended: true } });
  const [report] = await host.endedJobs(session, [stopped], { ...NO_STOP, stop: true });
  expect(report?.text).toContain('Stopped');
  expect(await sh('pwd')).toBe('/workspace\n');
  expect(await host.waitForJobs(60_000)).toBe(true);

  await nextTurn();
  for (const stale of [id, '../..']) {
    expect((await call('job', { id: stale, action: 'output' })).output).toContain('Jobs end with the turn');
  }
});

test('commands queue for a place, while background jobs are refused and never hold them up', async () => {
  const jobLimits = { commands: 1, background: 3, backgroundPerSession: 2 };
  const one = await openWorkspace({ jobLimits });
  const two = await openWorkspace({ jobLimits, dataDir: one.dataDir, task: 'two' });
  const id = await one.background('sleep 600');
  await one.background('sleep 600');
  expect(await one.sh('true', { background: true })).toContain('too many background jobs');
  expect(await two.background('sleep 600')).toMatch(/^job_/);
  expect(await two.sh('true', { background: true })).toContain('too many background jobs');
  await one.call('job', { id, action: 'kill' });
  expect(await two.background('true')).toMatch(/^job_/);

  await Promise.all([1, 2, 3].map(() => one.sh('echo in >>log; sleep 0.05; echo out >>log')));
  expect(readFileSync(join(one.root, 'log'), 'utf8')).toBe('in\nout\n'.repeat(3));
});

test('a workspace that has gone is unavailable, and is not made again', async () => {
  const { host, session, call, root, background, dataDir } = await openWorkspace();
  await background('sleep 600');
  renameSync(root, `${root}-away`);
  await expect(host.open(session, false)).rejects.toThrow(WorkspaceUnavailable);
  await expect(host.describe(session)).rejects.toThrow(WorkspaceUnavailable);
  await expect(call('shell', { command: 'true' })).rejects.toThrow(WorkspaceUnavailable);
  await expect(call('write', { path: 'a/b', content: '' })).rejects.toThrow(WorkspaceUnavailable);
  await removeTaskData(dataDir, session.task_uid, root);
  expect(existsSync(root)).toBe(false);
  expect(readdirSync(join(dataDir, 'tasks'))).toEqual([]);
  await until(() => processesIn(dataDir).length === 0, 'all to end', 2000);
});
