// A test file's own corner of the servers that global-setup.ts runs.
import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { flagsOf } from '../../src/stack/compose.ts';
import { until } from './wait.ts';

export const hasSharedServers = () => Boolean(process.env.SHARED_TEST_SERVERS);

const uniqueName = () => `test_${randomBytes(6).toString('hex')}`;

async function shared<T>(server: 'postgres' | 'temporal'): Promise<T> {
  const response = await fetch(`${process.env.SHARED_TEST_SERVERS}/${server}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json() as T;
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function query(databaseUrl: string, sql: string, values?: unknown[]) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new, empty database. It goes when the run ends. */
export async function createDatabase() {
  const { url } = await shared<{ url: string }>('postgres');
  const name = uniqueName();
  await query(url, `CREATE DATABASE ${name} TEMPLATE template0`);
  return new URL(name, url).href;
}

/** A new namespace, so that files may use the same task ids. */
export async function createNamespace() {
  const [server, { Connection }] = await Promise.all([
    shared<{ address: string; uiUrl: string }>('temporal'),
    import('@temporalio/client'),
  ]);
  const namespace = uniqueName();
  const names = flagsOf('temporal').flatMap((flag) => /^--search-attribute=(\w+)=Keyword$/.exec(flag)?.[1] ?? []);
  const KEYWORD = 2;
  const searchAttributes = Object.fromEntries(names.map((name) => [name, KEYWORD]));
  const connection = Connection.lazy({ address: server.address });
  try {
    const workflowExecutionRetentionPeriod = { seconds: 86_400 as never };
    await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod });
    await until(() => connection.operatorService.addSearchAttributes({ namespace, searchAttributes }), 'the namespace');
  } finally {
    await connection.close();
  }
  return { ...server, namespace };
}
