import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tryLock } from '../../src/stack/lock.ts';
import { reservePort } from '../../src/stack/ports.ts';
import { Service } from '../../src/stack/service.ts';
import { prepareTemporal } from '../../src/stack/temporal.ts';
import { makeScratch, removeScratch } from '../support/scratch.ts';
import { Controlled } from '../support/servers.ts';
import { until } from '../support/wait.ts';

function shellService(script: string) {
  const reports: string[] = [];
  const service = new Service(
    {
      name: 'it',
      command: ['sh', '-c', script],
      env: process.env,
      readyLine: /^up$/,
      stopSignal: 'SIGTERM',
      graceMs: 50,
    },
    { onStart() {}, onLine() {}, report: (line) => reports.push(line) },
  );
  onTestFinished(() => service.stop());
  return { service, reports };
}

test('a process that keeps crashing is restarted after longer and longer pauses', async () => {
  const { service, reports } = shellService('echo up; exit 3');
  await service.start();
  await until(() => reports.length >= 3, 'three restarts');
  expect(reports.slice(0, 3)).toEqual(
    [0.1, 0.2, 0.4].map((s) => `it ended (exit code 3); starting it again in ${s} s`),
  );
});

test("a first start that fails gives the process's own reason", async () => {
  const { service } = shellService('echo "holdfast: no room" >&2; exit 1');
  await expect(service.start()).rejects.toThrow('it did not start: no room');
});

test('a process that ignores the request to stop is killed, and stays dead', async () => {
  const { service, reports } = shellService('trap "" TERM; echo up; exec sleep 600');
  await service.start();
  await service.stop();
  expect(await service.child?.exited).toMatchObject({ signal: 'SIGKILL' });
  expect(reports).toEqual([]);
});

test('Temporal starts after a first start that was killed before it had made its tables', async () => {
  const [grpc, ui] = await Promise.all([reservePort(), reservePort()]);
  const folder = makeScratch('temporal');
  onTestFinished(() => removeScratch(folder));
  const launch = await prepareTemporal({ folder, port: grpc.port, uiPort: ui.port }, () => {});
  launch.beforeEachStart?.();
  writeFileSync(join(folder, 'temporal.db'), '');

  const logs: string[] = [];
  await new Controlled(launch, logs).start();
  expect(logs.join()).toContain(`:${grpc.port}`);
});

test('a reserved port is not handed out twice, though nothing listens on it yet', async () => {
  const first = await reservePort();
  const second = await reservePort(first.port);
  expect(second.port).not.toBe(first.port);
  for (const { release } of [first, second]) release();
});

test('a lock has one holder at a time', () => {
  const folder = makeScratch('lock');
  onTestFinished(() => removeScratch(folder));
  const path = join(folder, 'lock');
  const unlock = tryLock(path);
  expect(tryLock(path)).toBeUndefined();
  unlock?.();
  expect(tryLock(path)).toBeTypeOf('function');
});
