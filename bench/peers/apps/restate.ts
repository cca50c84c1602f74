import { createServer } from 'node:http2';
import { type Context, createEndpointHandler, service } from '@restatedev/restate-sdk';
import { durableCalls } from '@restatedev/vercel-ai-middleware';
import { wrapLanguageModel } from 'ai';
import { runAgent } from './agent.ts';
import { provider } from './provider.ts';
import { listen } from './serve.ts';
import { tools } from './tools.ts';

// The one thing that Restate's SDK needs from Node 22. It is supplied, so that all run on the same Node.
Promise.withResolvers ??= () => {
  const settlers = {};
  return Object.assign(settlers, {
    promise: new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject })),
  });
};

function run(context: Context, { input }) {
  const model = wrapLanguageModel({ model: provider.languageModel('scripted'), middleware: durableCalls(context) });
  return runAgent(model, input, (name, args) => context.run(name, () => tools[name](args)));
}

listen(createServer(createEndpointHandler({ services: [service({ name: 'agent', handlers: { run } })] })));
