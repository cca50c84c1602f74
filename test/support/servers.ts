// Real Postgres and Temporal servers for tests and benchmarks, run by the same code as `holdfast up` runs them.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { dirname } from 'node:path';
import { assets } from '../../src/runtime/assets.ts';
import { addToPath } from '../../src/runtime/program-cache.ts';
import { Child, type Launch, startPatiently } from '../../src/stack/child.ts';
import { flagsOf } from '../../src/stack/compose.ts';
import { reservePort } from '../../src/stack/ports.ts';
import { postgresUrl, preparePostgres } from '../../src/stack/postgres.ts';
import { findTemporal, provideSandboxPrograms } from '../../src/stack/programs.ts';
import { prepareTemporal, temporalAddress, temporalUiUrl } from '../../src/stack/temporal.ts';
import { makeScratch, removeScratch } from './scratch.ts';

const report = (line: string) => line.includes('nstall') && console.error(line);

/** Builds dist/, and puts temporal and the sandbox's programs on PATH. */
export async function prepareMachine() {
  const cwd = dirname(assets.manifest);
  execFileSync(process.execPath, ['--import', 'tsx', 'scripts/build.ts'], { cwd, stdio: 'inherit' });
  // The tests' own Temporal clients would otherwise go through the developer's proxy.
  process.env.no_grpc_proxy = '127.0.0.1';
  await provideSandboxPrograms(report);
  addToPath(dirname(await findTemporal(report)));
}

/** A process that stays dead until the test starts it again, on the same port and data. */
export class Controlled {
  private child: Child | undefined;
  readonly launch: Launch;
  private readonly logs: string[];

  constructor(launch: Launch, logs: string[]) {
    this.launch = launch;
    this.logs = logs;
  }

  get pid() {
    return this.child?.pid ?? 0;
  }

  get exited() {
    return this.child?.exited;
  }

  /** Resolves when it is ready. */
  async start() {
    await startPatiently(this.launch, () => {
      this.child = new Child(this.launch, (line) => this.logs.push(`${this.launch.name} ${line}`));
      return this.child;
    });
    return this;
  }

  /** Sends the signal at once. Resolves when the process has exited, except for SIGSTOP and SIGCONT. */
  async kill(signal: NodeJS.Signals = 'SIGKILL') {
    this.child?.kill(signal);
    if (signal !== 'SIGSTOP' && signal !== 'SIGCONT') await this.exited;
  }

  async restart(signal: NodeJS.Signals = 'SIGKILL') {
    await this.kill(signal);
    await this.start();
  }
}

async function startServer(launch: Launch, logs: string[], stopSignal: NodeJS.Signals, cleanUp: () => Promise<void>) {
  const server = new Controlled(launch, logs);
  async function stop() {
    await server.kill('SIGCONT');
    await server.kill(stopSignal);
    await cleanUp();
  }
  await server.start().catch((error) => stop().then(() => Promise.reject(error)));
  return Object.assign(server, { stop });
}

export async function startPostgres(logs: string[] = []) {
  const { port, release } = await reservePort();
  const place = { folder: makeScratch('postgres'), port, password: randomUUID() };
  const launch = await preparePostgres(place, report);
  // Unlike SIGKILL, this lets it give back its shared memory.
  const server = await startServer(launch, logs, 'SIGQUIT', () => removeScratch(place.folder).then(release));
  return Object.assign(server, { url: postgresUrl(place) });
}

/** A `stock` server has none of our tuning and no search attributes. */
export async function startTemporal({ stock = false, flags = [] as string[], logs = [] as string[] } = {}) {
  const [grpc, ui] = await Promise.all([reservePort(), reservePort()]);
  const place = { folder: makeScratch('temporal'), port: grpc.port, uiPort: ui.port };
  const launch = await prepareTemporal(place, report, [...(stock ? [] : flagsOf('temporal')), ...flags]);
  const cleanUp = () => removeScratch(place.folder).then(grpc.release).then(ui.release);
  const server = await startServer(launch, logs, 'SIGKILL', cleanUp);
  return Object.assign(server, { address: temporalAddress(place), uiUrl: temporalUiUrl(place) });
}
