import { heartbeat } from '@temporalio/activity';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import { NativeConnection, Worker } from '@temporalio/worker';
import { provider } from './provider.ts';
import { tools } from './tools.ts';

function shell(args) {
  const beating = setInterval(heartbeat, 1000);
  return tools.shell(args).finally(() => clearInterval(beating));
}

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: 'agent',
  workflowBundle: { codePath: process.env.WORKFLOW_BUNDLE },
  activities: { ...tools, shell },
  plugins: [new AiSdkPlugin({ modelProvider: provider })],
  stickyQueueScheduleToStartTimeout: '1s',
});
process.send('ready');
await worker.run();
