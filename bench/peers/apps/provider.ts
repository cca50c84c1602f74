import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { wrapProvider } from 'ai';

/** A result repeats its whole request, which each peer would store at every round. Dropping that is in their favour. */
export const provider = wrapProvider({
  provider: createOpenAICompatible({ name: 'scripted', baseURL: process.env.MODEL_URL }),
  languageModelMiddleware: {
    specificationVersion: 'v4',
    wrapGenerate: async ({ doGenerate }) => ({ ...(await doGenerate()), request: undefined }),
  },
});
