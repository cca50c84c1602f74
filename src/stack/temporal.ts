import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Launch, type Report, tethered } from './child.ts';
import { flagsOf } from './compose.ts';
import { run } from './executables.ts';
import { LOOPBACK } from './ports.ts';
import { findTemporal } from './programs.ts';

const RETENTION = '30d';

export interface TemporalPlace {
  /** A private folder; the database is made inside it. */
  folder: string;
  port: number;
  uiPort: number;
}

export const temporalAddress = ({ port }: TemporalPlace): string => `${LOOPBACK}:${port}`;
export const temporalUiUrl = ({ uiPort }: TemporalPlace): string => `http://${LOOPBACK}:${uiPort}`;

export const hasExternalTemporal = (): boolean =>
  ['TEMPORAL_ADDRESS', 'TEMPORAL_PROFILE', 'TEMPORAL_CONFIG_FILE'].some((name) => process.env[name]);

/** Points a client at the dev server, whatever profile the user keeps for another one. */
export const temporalClientEnv = (address: string, namespace = 'default'): Record<string, string> => ({
  TEMPORAL_ADDRESS: address,
  TEMPORAL_NAMESPACE: namespace,
  TEMPORAL_TLS: 'false',
  // No such file: the SDK takes that for no profiles, but fails on an empty one.
  TEMPORAL_CONFIG_FILE: '/nonexistent/temporal.toml',
});

const serverEnv = ({ folder }: TemporalPlace): NodeJS.ProcessEnv => ({ PATH: process.env.PATH, HOME: folder });

/** Finds Temporal and says how to run its dev server. Where a flag is given twice, the last one counts. */
export async function prepareTemporal(
  place: TemporalPlace,
  report: Report,
  flags = flagsOf('temporal'),
): Promise<Launch> {
  const address = [`--ip=${LOOPBACK}`, `--port=${place.port}`, `--ui-port=${place.uiPort}`];
  const database = join(place.folder, 'temporal.db');
  const unfinished = join(place.folder, 'temporal.unfinished');
  const command = [
    await findTemporal(report),
    'server',
    'start-dev',
    ...flags,
    ...address,
    `--db-filename=${database}`,
  ];
  return {
    name: 'temporal',
    command: tethered('KILL', command),
    env: serverEnv(place),
    readyLine: /Server: +\S+:\d+/,
    stopSignal: 'SIGTERM',
    graceMs: 2000,
    patienceMs: 3000,
    // Killed while it creates its tables, the server can never open that file again.
    beforeEachStart() {
      if (existsSync(database) && !existsSync(unfinished)) return;
      writeFileSync(unfinished, '');
      for (const suffix of ['', '-wal', '-shm', '-journal']) rmSync(database + suffix, { force: true });
    },
    onceReady: () => rmSync(unfinished, { force: true }),
  };
}

/** The dev server forgets closed workflows after a day and has no flag for that. Done once, so an operator's choice stays. */
export async function extendRetention(place: TemporalPlace, report: Report): Promise<void> {
  const done = join(place.folder, 'temporal.retention');
  if (existsSync(done)) return;
  const update = ['operator', 'namespace', 'update', '--namespace=default', `--retention=${RETENTION}`];
  await run(await findTemporal(report), [...update, `--address=${temporalAddress(place)}`], { env: serverEnv(place) });
  writeFileSync(done, RETENTION);
}
