import { onTestFinished } from 'vitest';
import { type Script, startScriptedModel } from '../../src/stack/scripted-model.ts';

export const modelConfig = (overrides = {}) => ({
  alias: 'main',
  base_url: 'http://127.0.0.1/v1',
  model: 'scripted',
  context_tokens: 128_000,
  vision: true,
  idle_timeout_s: 30,
  ...overrides,
});

/** A scripted model that lasts for one test, with the settings that reach it and the requests that it got. */
export async function scriptedProvider(script: Script, overrides = {}) {
  const requests = [];
  const server = await startScriptedModel((request) => {
    requests.push(request);
    return script(request);
  });
  onTestFinished(server.close);
  return { model: modelConfig({ base_url: server.url, ...overrides }), requests };
}
