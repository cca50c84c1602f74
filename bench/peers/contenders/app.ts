// Runs a peer's program from ../apps in processes of its own.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { tethered } from '../../../src/stack/child.ts';
import { reservePort } from '../../../src/stack/ports.ts';
import { startScriptedModel } from '../../../src/stack/scripted-model.ts';
import { makeScratch, removeScratch } from '../../../test/support/scratch.ts';
import { Controlled } from '../../../test/support/servers.ts';
import type { Setting } from '../contender.ts';

export const inPackage = (...path: string[]) => join(import.meta.dirname, '..', ...path);

export function scratch({ defer }: Setting): string {
  const folder = makeScratch('peer');
  defer(() => removeScratch(folder));
  return folder;
}

export async function freePort({ defer }: Setting): Promise<number> {
  const { port, release } = await reservePort();
  defer(release);
  return port;
}

export async function owned<Server extends { stop(): unknown }>({ defer }: Setting, starting: Promise<Server>) {
  const server = await starting;
  defer(server.stop);
  return server;
}

export function startProcess(
  { defer }: Setting,
  name: string,
  command: string[],
  cwd: string,
  env,
  readyLine?: RegExp,
) {
  const logs: string[] = [];
  const launch = { name, command: tethered('KILL', command), cwd, env: { PATH: process.env.PATH, ...env }, readyLine };
  const child = new Controlled({ ...launch, stopSignal: 'SIGKILL', graceMs: 0 }, logs);
  defer(async () => {
    await child.kill();
    if (process.env.SHOW_STACK_LOGS) console.error(logs.join('\n'));
  });
  return child.start();
}

/** The program is compiled first, so that a restart pays for no TypeScript loader. */
export async function startApp(setting: Setting, name: string, variables: Record<string, string>) {
  const folder = scratch(setting);
  const program = join(folder, 'app.mjs');
  symlinkSync(inPackage('node_modules'), join(folder, 'node_modules'));
  const entryPoints = [inPackage('apps', `${name}.ts`)];
  await build({ entryPoints, outfile: program, bundle: true, packages: 'external', platform: 'node', format: 'esm' });

  const model = await startScriptedModel(setting.script);
  setting.defer(model.close);
  const port = await freePort(setting);
  const env = { MODEL_URL: model.url, LOOKUP_URL: setting.lookupUrl, PORT: `${port}`, NODE_ENV: 'production' };
  const start = () => startProcess(setting, name, [process.execPath, program], folder, { ...env, ...variables });
  let worker = await start();

  return {
    folder,
    url: `http://127.0.0.1:${port}`,
    restart: () => worker.restart(),
    async prepareKill() {
      const victim = worker;
      worker = await start();
      return () => victim.kill();
    },
  };
}

export async function post(url: string, body: object): Promise<string> {
  const headers = { 'content-type': 'application/json', accept: 'application/json' };
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${text}`);
  return text;
}
