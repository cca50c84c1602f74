import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadSettings } from '../runtime/settings.ts';
import type { Report } from './child.ts';
import { LocalStack } from './local-stack.ts';
import { reservePort } from './ports.ts';
import type { Script } from './scripted-model.ts';

const USERS_SETTINGS = /^(HOLDFAST_|OPENAI_|TEMPORAL_|DATABASE_URL$|PG[A-Z])/;

/** A stack in a temporary folder, on ports of its own. It must never reach the user's database, cluster or provider. */
export async function throwAwayStack(script: Script, report: Report) {
  const { port, release } = await reservePort();
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-demo-'));
  // Here there is no .env or configuration file to read.
  process.chdir(folder);
  for (const name of Object.keys(process.env)) if (USERS_SETTINGS.test(name)) delete process.env[name];
  // The only command is the demo's own, so it needs no sandbox.
  Object.assign(process.env, { HOLDFAST_PORT: String(port), HOLDFAST_SANDBOX: 'external', TMPDIR: folder });

  const stack = new LocalStack(loadSettings(), { script, report });
  const starting = stack.start();
  let discarded: Promise<void> | undefined;

  async function discard(): Promise<void> {
    await stack.stop();
    // A start that was cut short may still be writing to the folder.
    await starting.catch(() => {});
    await rm(folder, { recursive: true, force: true, maxRetries: 5 });
    release();
  }

  return { stack, starting, discard: () => (discarded ??= discard()) };
}
