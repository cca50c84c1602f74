import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { runAgent } from './agent.ts';

const tools = proxyActivities({ startToCloseTimeout: '1 minute', heartbeatTimeout: '5 seconds' });

export const agent = (input: string) =>
  runAgent(temporalProvider.languageModel('scripted'), input, (name, args) => tools[name](args));
