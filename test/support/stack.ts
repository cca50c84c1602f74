// A Holdfast of a test file's own: real API and worker processes on real servers, with a scripted model.
// Nothing here needs vitest. Outside it, a stack builds dist/ and starts servers of its own.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { reservePort } from '../../src/stack/ports.ts';
import { roleLaunch } from '../../src/stack/roles.ts';
import { type Script, startScriptedModel } from '../../src/stack/scripted-model.ts';
import { temporalClientEnv } from '../../src/stack/temporal.ts';
import { cleanEnv, makeScratch, removeScratch } from './scratch.ts';
import { Controlled, prepareMachine, startPostgres, startTemporal } from './servers.ts';
import { createDatabase, createNamespace, hasSharedServers } from './shared-servers.ts';

type Env = Record<string, string | undefined>;

export interface StackOptions {
  /** The default model, whose alias is "scripted". */
  script?: Script;
  workers?: number;
  apis?: number;
  /** More variables for the API and the workers. */
  env?: Env;
  /** The configuration file's content. As a function, it is given the scripted model's base URL. */
  config?: object | ((modelUrl: string) => object);
  /** Gives the stack `postgres` and `temporal` servers that the test may kill. */
  ownServers?: boolean;
  /** Own servers, with an untuned Temporal. */
  stockTemporal?: boolean;
  /** The workers run this file in place of dist/worker.js. */
  workerProgram?: string;
}

export type Stack = Awaited<ReturnType<typeof startStack>>;

/** Unlike `Promise.all`, leaves nothing starting in the background when one of them fails. */
async function allOrFail<T extends readonly unknown[] | []>(promises: T) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

async function startServers({ ownServers, stockTemporal }: StackOptions, logs: string[], cleanUps: (() => unknown)[]) {
  if (hasSharedServers() && !ownServers && !stockTemporal) {
    const [databaseUrl, namespace] = await Promise.all([createDatabase(), createNamespace()]);
    return { databaseUrl, ...namespace, postgres: undefined, temporal: undefined };
  }
  const own = <T extends { stop(): unknown }>(server: T) => {
    cleanUps.push(server.stop);
    return server;
  };
  const [postgres, temporal] = await allOrFail([
    startPostgres(logs).then(own),
    startTemporal({ stock: stockTemporal, logs }).then(own),
  ]);
  const { address, uiUrl } = temporal;
  return { databaseUrl: postgres.url, address, uiUrl, namespace: 'default', postgres, temporal };
}

/** A string or bytes are sent as they are, anything else as JSON. A JSON answer is parsed; any other is text. */
async function send(url: string, method: string, body: unknown, headers: Record<string, string>) {
  const raw = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
  const sent = new Headers(
    body === undefined || body instanceof Uint8Array ? {} : { 'content-type': 'application/json' },
  );
  for (const [name, value] of Object.entries(headers)) sent.set(name, value);
  const response = await fetch(url, { method, headers: sent, body: raw ? body : JSON.stringify(body) });
  const text = await response.text();
  const isJson = text && response.headers.get('content-type')?.includes('json');
  return { status: response.status, body: isJson ? JSON.parse(text) : text, headers: response.headers };
}

async function assemble(options: StackOptions, logs: string[], cleanUps: (() => unknown)[]) {
  const { script = () => 'Done.', workers: workerCount = 1, apis: apiCount = 1, config = {} } = options;
  const servers = await startServers(options, logs, cleanUps);
  const model = await startScriptedModel(script);
  const folder = makeScratch('stack');
  cleanUps.push(model.close, () => removeScratch(folder));
  writeFileSync(join(folder, 'holdfast.yml'), stringify(typeof config === 'function' ? config(model.url) : config));

  const ports = await Promise.all(Array.from({ length: Math.max(apiCount, 1) }, () => reservePort()));
  cleanUps.push(...ports.map(({ release }) => release));
  const urls = ports.map(({ port }) => `http://127.0.0.1:${port}`);
  const settings = {
    ...temporalClientEnv(servers.address, servers.namespace),
    DATABASE_URL: servers.databaseUrl,
    OPENAI_BASE_URL: model.url,
    HOLDFAST_MODEL: 'scripted',
    HOLDFAST_DATA: join(folder, 'data'),
    HOLDFAST_URL: urls[0] as string,
    HOLDFAST_API_KEY: `hf_${randomUUID()}`,
    HOLDFAST_SIGNING_SECRET: `whsec_${btoa(randomUUID())}`,
    HOLDFAST_TASK_QUEUE: `queue-${randomUUID()}`,
    HOLDFAST_TEMPORAL_UI: servers.uiUrl,
    ...options.env,
  };
  const env = { ...cleanEnv(), ...settings };

  const apis: (Controlled & { url: string })[] = [];
  const workers: Controlled[] = [];
  cleanUps.push(() => Promise.all([...apis, ...workers].map((role) => role.kill('SIGKILL'))));
  const role = (kind: 'api' | 'worker', number: number, more: Env) =>
    new Controlled({ ...roleLaunch(kind, `${kind}-${number}`, { ...env, ...more }), cwd: folder }, logs);

  function startWorker(more: Env = {}) {
    const worker = role('worker', workers.length + 1, more);
    if (options.workerProgram) worker.launch.command = [process.execPath, options.workerProgram];
    workers.push(worker);
    return worker.start();
  }

  for (const [i, { port }] of ports.slice(0, apiCount).entries()) {
    apis.push(Object.assign(role('api', i + 1, { HOLDFAST_PORT: String(port) }), { url: urls[i] as string }));
  }
  await allOrFail([...apis.map((api) => api.start()), ...Array.from({ length: workerCount }, () => startWorker())]);

  return {
    url: settings.HOLDFAST_URL,
    apiKey: settings.HOLDFAST_API_KEY,
    signingSecret: settings.HOLDFAST_SIGNING_SECRET,
    dataDir: settings.HOLDFAST_DATA,
    taskQueue: settings.HOLDFAST_TASK_QUEUE,
    databaseUrl: servers.databaseUrl,
    temporalAddress: servers.address,
    temporalNamespace: servers.namespace,
    modelUrl: model.url,
    /** Leads the `holdfast` and `temporal` commands to this stack. */
    env,
    /** Every process's output, each line after its process's name. */
    logs,
    /** Every worker ever started, dead ones included. */
    workers,
    startWorker,
    apis,
    api: apis[0] as Controlled,
    /** These two are there only with `ownServers`. */
    postgres: servers.postgres as Controlled,
    temporal: servers.temporal as Controlled,
    request: (method: string, path: string, body?: unknown, headers: Record<string, string> = {}) =>
      send(settings.HOLDFAST_URL + path, method, body, {
        authorization: `Bearer ${settings.HOLDFAST_API_KEY}`,
        ...headers,
      }),
  };
}

/** Set SHOW_STACK_LOGS=1 to have the processes' output printed when the stack stops. */
export async function startStack(options: StackOptions = {}) {
  if (!hasSharedServers()) await prepareMachine();
  const logs: string[] = [];
  const cleanUps: (() => unknown)[] = [];
  async function stop() {
    if (process.env.SHOW_STACK_LOGS) console.error(logs.join('\n'));
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  }
  try {
    return { ...(await assemble(options, logs, cleanUps)), stop };
  } catch (cause) {
    await stop();
    throw new Error(`The stack did not start. Its last output:\n${logs.slice(-40).join('\n')}`, { cause });
  }
}
