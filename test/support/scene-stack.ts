import { afterAll } from 'vitest';
import { type StackOptions, startStack } from './stack.ts';
import { clientOf, scenes } from './tasks.ts';

/** One stack for a test file, stopped after its last test. */
export async function sceneStack(options: StackOptions = {}) {
  const model = scenes();
  const stack = await startStack({ script: model.script, ...options });
  afterAll(() => stack.stop());
  return { stack, model, client: clientOf(stack) };
}
