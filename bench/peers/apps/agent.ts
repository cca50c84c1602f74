// The AI SDK's agent loop, which Temporal, DBOS and Restate each make durable in their own way.
import { generateText, type LanguageModel, stepCountIs, tool } from 'ai';
import { MAX_STEPS, SCHEMAS } from './schemas.ts';

export async function runAgent(model: LanguageModel, prompt: string, runTool: (name: string, args) => Promise<string>) {
  const tools = Object.entries(SCHEMAS).map(([name, inputSchema]) => [
    name,
    tool({ inputSchema, execute: (args) => runTool(name, args) }),
  ]);
  const stopWhen = stepCountIs(MAX_STEPS);
  return (await generateText({ model, prompt, tools: Object.fromEntries(tools), stopWhen, maxRetries: 0 })).text;
}
