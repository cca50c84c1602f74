import { assets } from '../runtime/assets.ts';
import type { Launch } from './child.ts';

const SHUTDOWN_MS = 10_000;

/** How to run the API or a worker, which take all their settings from `env`. */
export function roleLaunch(role: 'api' | 'worker', name: string, env: NodeJS.ProcessEnv): Launch {
  return {
    name,
    command: [process.execPath, assets[role]],
    env,
    stopSignal: 'SIGTERM',
    graceMs: SHUTDOWN_MS + 1000 * Number(env.HOLDFAST_DRAIN_SECONDS || 0),
  };
}
