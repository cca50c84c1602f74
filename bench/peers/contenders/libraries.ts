// The two peers that are libraries on Postgres, with no server of their own.
import { setTimeout as sleep } from 'node:timers/promises';
import { startPostgres } from '../../../test/support/servers.ts';
import type { Contender, Setting } from '../contender.ts';
import { owned, post, startApp } from './app.ts';
import { rowBytes } from './stored.ts';

const RECONNECT_MS = 10;

async function startLibrary(setting: Setting, name: string) {
  const postgres = await owned(setting, startPostgres());
  const app = await startApp(setting, name, { DATABASE_URL: postgres.url });
  const run = (id: string, input: string) =>
    post(app.url, { id, input }).catch((error) => {
      // This is how fetch reports a lost connection.
      if (error instanceof TypeError) return sleep(RECONNECT_MS).then(() => run(id, input));
      throw error;
    });
  return { ...app, run, storedBytes: () => rowBytes(postgres.url) };
}

export const langgraph: Contender = {
  label: 'LangGraph',
  packages: ['@langchain/langgraph', '@langchain/langgraph-checkpoint-postgres', 'langchain', '@langchain/openai'],
  setUp:
    'createAgent with the Postgres checkpointer, not streamed. By default it does not wait for a checkpoint before ' +
    'the next step. It does not notice a crash: the benchmark calls a standby at once, and that time counts for no target.',
  needsCaller: true,
  start: (setting) => startLibrary(setting, 'langgraph'),
};

export const dbos: Contender = {
  label: 'DBOS',
  packages: ['@dbos-inc/dbos-sdk', '@dbos-inc/vercel-ai', 'ai'],
  setUp:
    'generateText with its AI SDK middleware and tools as steps, not streamed. A standby needs its Conductor service, ' +
    'so the killed process is started again at once.',
  async start(setting) {
    const library = await startLibrary(setting, 'dbos');
    return { ...library, prepareKill: async () => library.restart };
  },
};
