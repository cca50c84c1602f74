import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TerminatedFailure } from '@temporalio/client';
import { startTemporal } from '../../../test/support/servers.ts';
import { type Contender, type Setting, Terminated } from '../contender.ts';
import { inPackage, owned, scratch, startApp } from './app.ts';
import { connectWorkflows, historyBytes } from './stored.ts';

let bundling: Promise<{ code: string }> | undefined;

async function bundleWorkflow() {
  const { AiSdkPlugin } = await import('@temporalio/ai-sdk');
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  return bundleWorkflowCode({
    workflowsPath: inPackage('apps/temporal-workflow.ts'),
    plugins: [new AiSdkPlugin({ modelProvider: undefined })],
    logger: new DefaultLogger('ERROR'),
    // The AI SDK has dynamic imports, and the workflow sandbox cannot load chunks.
    webpackConfigHook: (config) => ({
      ...config,
      output: { ...config.output, publicPath: '' },
      module: { ...config.module, parser: { javascript: { dynamicImportMode: 'eager' } } },
    }),
  });
}

async function start(setting: Setting, stock: boolean) {
  const { address } = await owned(setting, startTemporal({ stock }));
  const bundle = join(scratch(setting), 'workflow.js');
  bundling ??= bundleWorkflow();
  writeFileSync(bundle, (await bundling).code);
  const app = await startApp(setting, 'temporal', { TEMPORAL_ADDRESS: address, WORKFLOW_BUNDLE: bundle });
  const workflows = await connectWorkflows(setting, address);
  // A call that is still waiting when its connection closes would throw from a timer.
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  setting.defer(() => over.abort());
  const run = (workflowId: string, input: string) =>
    workflows
      .withAbortSignal(over.signal, () => workflows.execute('agent', { workflowId, taskQueue: 'agent', args: [input] }))
      .catch((error) => {
        throw error.cause instanceof TerminatedFailure ? new Terminated(error.cause.message) : error;
      });
  return { ...app, run, storedBytes: () => historyBytes(workflows) };
}

export const temporal: Contender = {
  label: 'Temporal plugin',
  packages: ['@temporalio/ai-sdk', '@temporalio/worker', 'ai'],
  setUp:
    "generateText in a workflow with tools as activities, not streamed, on a server with Holdfast's flags. It has a " +
    "standby, and Holdfast's timeouts for heartbeats (5 s) and the sticky queue (1 s). The plugin's model calls send " +
    'no heartbeat, and time out after 10 minutes.',
  start: (setting) => start(setting, false),
};

export const stockTemporal: Contender = {
  label: 'Temporal plugin, stock',
  packages: [],
  setUp: 'The same on a Temporal dev server with no flags.',
  stock: true,
  start: (setting) => start(setting, true),
};
