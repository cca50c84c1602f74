import { DBOS } from '@dbos-inc/dbos-sdk';
import { durableCalls } from '@dbos-inc/vercel-ai';
import { wrapLanguageModel } from 'ai';
import { runAgent } from './agent.ts';
import { provider } from './provider.ts';
import { serveTasks } from './serve.ts';
import { tools } from './tools.ts';

const model = wrapLanguageModel({ model: provider.languageModel('scripted'), middleware: durableCalls() });
const agent = DBOS.registerWorkflow(
  (input: string) => runAgent(model, input, (name, args) => DBOS.runStep(() => tools[name](args), { name })),
  { name: 'agent' },
);

DBOS.setConfig({ name: 'agent', systemDatabaseUrl: process.env.DATABASE_URL });
await DBOS.launch();
serveTasks((id, input) => DBOS.withNextWorkflowID(id, () => agent(input)));
