import { existsSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HoldfastError, messageOf } from '../domain/errors.ts';
import { readIfPresent } from '../runtime/files.ts';
import { type Launch, type Report, tethered } from './child.ts';
import { flagsOf } from './compose.ts';
import { run } from './executables.ts';
import { LOOPBACK } from './ports.ts';
import { findPostgres } from './programs.ts';
import { type Disguise, disguiseForRoot } from './unprivileged.ts';

const USER = 'holdfast';

export interface PostgresPlace {
  /** A private folder; the cluster is made inside it. */
  folder: string;
  port: number;
  password: string;
}

/** What a URL leaves out, pg takes from PGSSLMODE and the like, which the user set with another server in mind. */
const URL_SETTINGS = 'sslmode=disable&sslnegotiation=postgres&options=--search_path%3Dpublic';

export const postgresUrl = ({ port, password }: PostgresPlace): string =>
  `postgres://${USER}:${password}@${LOOPBACK}:${port}/postgres?${URL_SETTINGS}`;

const commandLine = (disguise: Disguise | undefined, command: string[]): string[] => [
  ...(disguise?.prefix ?? []),
  ...tethered('INT', command),
];

const serverEnv = (): NodeJS.ProcessEnv => ({ PATH: process.env.PATH, LC_ALL: 'C' });

/** Made under another name, so that a start that is cut short leaves no half of a cluster. */
async function createCluster(bin: string, cluster: string, password: string, disguise?: Disguise): Promise<void> {
  const draft = `${cluster}.new`;
  const passwordFile = `${cluster}.password`;
  rmSync(draft, { recursive: true, force: true });
  writeFileSync(passwordFile, password, { mode: 0o600 });
  const options = [
    `--username=${USER}`,
    `--pwfile=${passwordFile}`,
    '--auth=scram-sha-256',
    '--encoding=UTF8',
    '--no-locale',
  ];
  const [program = '', ...args] = commandLine(disguise, [join(bin, 'initdb'), ...options, draft]);
  try {
    await run(program, args, { env: serverEnv() });
  } catch (error) {
    const cause = messageOf(error).split('\n')[1] || messageOf(error);
    const remedy = disguise ? '. Run Holdfast as an ordinary user, or set DATABASE_URL.' : '';
    throw new HoldfastError('start_failed', `The database could not be created: ${cause}${remedy}`);
  } finally {
    rmSync(passwordFile);
  }
  renameSync(draft, cluster);
}

/** Finds Postgres, creates its cluster if this is the first start, and says how to run it. */
export async function preparePostgres({ folder, port, password }: PostgresPlace, report: Report): Promise<Launch> {
  const cluster = join(folder, 'postgres');
  const bin = await findPostgres(Number(readIfPresent(join(cluster, 'PG_VERSION'))) || undefined, report);
  const disguise = disguiseForRoot();
  if (!existsSync(cluster)) {
    report('Creating the database');
    await createCluster(bin, cluster, password, disguise);
  }
  // The folder may come from a backup, or from a machine where root needed the other disguise.
  if (disguise && statSync(cluster).uid !== disguise.uid)
    await run('chown', ['-R', `${disguise.uid}:${disguise.uid}`, cluster]);
  // No Unix socket: its path may be at most 107 bytes long.
  const address = [`--listen_addresses=${LOOPBACK}`, `--port=${port}`, '--unix_socket_directories='];
  return {
    name: 'postgres',
    command: commandLine(disguise, [join(bin, 'postgres'), '-D', cluster, ...flagsOf('postgres'), ...address]),
    env: serverEnv(),
    readyLine: /ready to accept connections/,
    stopSignal: 'SIGINT',
    graceMs: 30_000,
    patienceMs: 10_000,
    // After a crash this file may name a pid that has been reused. Shared memory still keeps a second server out.
    beforeEachStart: () => rmSync(join(cluster, 'postmaster.pid'), { force: true }),
  };
}
