import { Holdfast, HoldfastError, type HoldfastOptions } from '../../client/index.ts';
import { readEnvFile } from '../../runtime/environment.ts';
import { localApi } from '../../runtime/local-api.ts';

export interface CommonFlags {
  json?: boolean;
  owner?: string;
}

/** Long enough for an API that is being restarted, short enough for a person who forgot to start it. */
const RETRY_FOR_MS = 4000;

export function apiOptions({ owner }: CommonFlags): HoldfastOptions {
  const { url, apiKey } = localApi();
  // An agent working in this folder can write ./.env, so it gets no say in how commands are run. Only the stack's
  // data folder is taken from it, so that the sandbox hides that.
  process.env.HOLDFAST_DATA ??= readEnvFile().HOLDFAST_DATA ?? '';
  if (!apiKey) {
    const remedy = 'Start one with `holdfast up`, or set HOLDFAST_URL and HOLDFAST_API_KEY.';
    throw new HoldfastError('no_api_key', `Found no running stack and no key for ${url}. ${remedy}`);
  }
  return { url, apiKey, owner, retryForMs: RETRY_FOR_MS };
}

export const apiClient = (flags: CommonFlags): Holdfast => new Holdfast(apiOptions(flags));

export async function newestTask(client: Holdfast): Promise<string> {
  const [task] = (await client.list({ limit: 1 })).data;
  if (!task) throw new HoldfastError('no_tasks', 'There are no tasks yet. Start one with: holdfast run "…"');
  return task.id;
}

/** Recorded with each answer to a decision. */
export const userName = (): string | undefined => process.env.USER || undefined;
