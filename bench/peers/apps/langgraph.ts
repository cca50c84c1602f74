import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { ChatOpenAI } from '@langchain/openai';
import { createAgent, tool } from 'langchain';
import { MAX_STEPS, SCHEMAS } from './schemas.ts';
import { serveTasks } from './serve.ts';
import { tools } from './tools.ts';

const checkpointer = PostgresSaver.fromConnString(process.env.DATABASE_URL);
await checkpointer.setup();

const agent = createAgent({
  model: new ChatOpenAI({ model: 'scripted', apiKey: 'none', configuration: { baseURL: process.env.MODEL_URL } }),
  tools: Object.entries(SCHEMAS).map(([name, schema]) => tool(tools[name], { name, description: name, schema })),
  checkpointer,
});

serveTasks(async (id, input) => {
  const config = { configurable: { thread_id: id }, recursionLimit: MAX_STEPS };
  const begun = await checkpointer.getTuple(config);
  await agent.invoke(begun ? null : { messages: [{ role: 'user', content: input }] }, config);
});
