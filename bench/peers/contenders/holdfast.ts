import { makeWorkspace, workspaceFolder } from '../../../src/workspace/folders.ts';
import { startStack } from '../../../test/support/stack.ts';
import { clientOf } from '../../../test/support/tasks.ts';
import { completed } from '../../measure.ts';
import type { Contender, Running, Setting } from '../contender.ts';
import { owned } from './app.ts';
import { connectWorkflows, historyBytes, rowBytes } from './stored.ts';

const WORKSPACE = { name: 'work' };

async function start(setting: Setting, stockTemporal: boolean): Promise<Running> {
  const config = (base_url: string) => ({
    // No peer compacts its conversation, so the window is wide enough that Holdfast does not either.
    models: { wide: { base_url, model: 'scripted', context_tokens: 2_000_000 } },
    tools: [{ name: 'lookup', description: 'lookup', parameters: { type: 'object' }, url: setting.lookupUrl }],
    permissions: { lookup: 'allow', shell: 'allow' },
  });
  const stack = await owned(setting, startStack({ script: setting.script, config, ownServers: true, stockTemporal }));
  const client = clientOf(stack);
  const workflows = await connectWorkflows(setting, stack.temporalAddress);
  await makeWorkspace(stack.dataDir, WORKSPACE);

  return {
    folder: workspaceFolder(stack.dataDir, WORKSPACE),
    run: (id, input) => completed(client, client.submit({ id, input, model: 'wide', workspace: WORKSPACE })),
    storedBytes: async () => (await rowBytes(stack.databaseUrl)) + (await historyBytes(workflows)),
    async prepareKill() {
      const victim = stack.workers.at(-1);
      await stack.startWorker();
      return () => victim.kill();
    },
  };
}

export const holdfast: Contender = {
  label: 'Holdfast',
  packages: [],
  setUp:
    'Through its HTTP API, with a standby. It alone streams each reply, sends its system prompt and built-in tools ' +
    'with each request, and runs commands in a sandbox.',
  start: (setting) => start(setting, false),
};

export const stockHoldfast: Contender = {
  label: 'Holdfast, stock',
  packages: [],
  setUp: 'The same on a Temporal dev server with no flags.',
  stock: true,
  start: (setting) => start(setting, true),
};
