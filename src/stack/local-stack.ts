// The whole of Holdfast on one machine: the servers that the settings do not name, the API and the workers.
import { DEMO_MODEL } from '../domain/config.ts';
import { messageOf } from '../domain/errors.ts';
import { DEFAULT_PORT, localUrl } from '../runtime/environment.ts';
import { announceApi } from '../runtime/local-api.ts';
import { portTaken } from '../runtime/main.ts';
import type { Settings } from '../runtime/settings.ts';
import type { Launch, Report } from './child.ts';
import { DataFolder, type Ports } from './data-folder.ts';
import { demoScript } from './demo-model.ts';
import { endLeftovers, noteProcess } from './leftovers.ts';
import { isFree, reservePort } from './ports.ts';
import { postgresUrl, preparePostgres } from './postgres.ts';
import { provideSandboxPrograms } from './programs.ts';
import { roleLaunch } from './roles.ts';
import { type Script, startScriptedModel } from './scripted-model.ts';
import { Service } from './service.ts';
import {
  extendRetention,
  hasExternalTemporal,
  prepareTemporal,
  temporalAddress,
  temporalClientEnv,
  temporalUiUrl,
} from './temporal.ts';

/** The stack on the default port takes Temporal's usual ones, so that the `temporal` command needs no flags. */
const USUAL_PORTS: Ports = { temporal: 7233, temporalUi: 8233 };

type Env = Record<string, string | undefined>;

interface Options {
  /** Takes progress, and news of processes that end. */
  report?: Report;
  /** Takes the output of the API and the workers, which also goes to the log files. */
  onLog?: (name: string, line: string) => void;
  /** Served as the default model, whether or not a provider is set. */
  script?: Script;
  /** More variables for the API and the workers. */
  env?: Env;
}

export interface Addresses {
  url: string;
  apiKey: string;
  logs: string;
  temporalAddress?: string;
  temporalUiUrl?: string;
}

/** A server that is on its way up, and the variables that will lead to it. */
interface Starting {
  env: Env;
  ready?: Promise<void>;
}

export class LocalStack {
  readonly servers: Service[] = [];
  readonly roles: Service[] = [];
  readonly #settings: Settings;
  readonly #options: Options;
  readonly #report: Report;
  readonly #folder: DataFolder;
  readonly #cleanUps: (() => unknown)[] = [];
  #stopped: Promise<void> | undefined;

  /** Locks the data folder. */
  constructor(settings: Settings, options: Options = {}) {
    this.#settings = settings;
    this.#options = options;
    this.#report = options.report ?? (() => {});
    this.#folder = new DataFolder(settings.dataDir);
    this.#cleanUps.push(this.#folder.unlock);
  }

  /** Each one's `child` is its current process: kill that, and another takes its place. */
  get workers(): Service[] {
    return this.roles.slice(1);
  }

  /** Resolves when everything is ready. If anything fails, what was started is stopped. */
  async start(): Promise<Addresses> {
    try {
      return await this.#startEverything();
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#stopEverything();
    return this.#stopped;
  }

  async #startEverything(): Promise<Addresses> {
    const settings = this.#settings;
    const folder = this.#folder;
    await endLeftovers(folder.pids);
    if (!(await isFree(settings.port, settings.host))) throw portTaken(settings.port);
    const secrets = folder.secrets();
    const apiKey = settings.apiKey ?? secrets.apiKey;

    const [postgres, temporal, model] = await Promise.all([
      this.#startPostgres(secrets.postgresPassword),
      this.#startTemporal(),
      this.#startModel(),
      settings.sandbox === 'auto' && provideSandboxPrograms(this.#report),
    ]);
    const env: Env = {
      ...process.env,
      HOLDFAST_DATA: settings.dataDir,
      HOLDFAST_HOST: settings.host,
      HOLDFAST_PORT: String(settings.port),
      HOLDFAST_API_KEY: apiKey,
      HOLDFAST_SIGNING_SECRET: settings.signingSecret ?? secrets.signingSecret,
      ...postgres.env,
      ...temporal.env,
      ...model,
      ...this.#options.env,
    };
    // The API and the workers load while Temporal does. Postgres is quick, unless it has a crash to recover from,
    // which can take longer than they would wait.
    await postgres.ready;
    await Promise.all([temporal.ready, this.#startRoles(env)]);

    const url = localUrl(settings.host, settings.port);
    this.#cleanUps.push(announceApi(settings.dataDir, { url, apiKey }));
    return {
      url,
      apiKey,
      logs: folder.logs,
      temporalAddress: env.TEMPORAL_ADDRESS,
      temporalUiUrl: env.HOLDFAST_TEMPORAL_UI,
    };
  }

  async #startPostgres(password: string): Promise<Starting> {
    if (this.#settings.databaseUrl) return { env: { DATABASE_URL: this.#settings.databaseUrl } };
    const place = { folder: this.#folder.servers, port: await this.#portFor('postgres'), password };
    const launch = await preparePostgres(place, this.#report);
    return { env: { DATABASE_URL: postgresUrl(place) }, ready: this.#supervise(this.servers, launch) };
  }

  async #startTemporal(): Promise<Starting> {
    if (hasExternalTemporal()) return { env: {} };
    const [port, uiPort] = await Promise.all([this.#portFor('temporal'), this.#portFor('temporalUi')]);
    const place = { folder: this.#folder.servers, port, uiPort };
    const ready = this.#supervise(this.servers, await prepareTemporal(place, this.#report));
    ready
      .then(
        () => extendRetention(place, this.#report),
        () => {},
      )
      .catch((error) => this.#stopped || this.#report(`Temporal keeps histories for only a day: ${messageOf(error)}`));
    const ui = this.#settings.temporalUiUrl ?? temporalUiUrl(place);
    return { env: { ...temporalClientEnv(temporalAddress(place)), HOLDFAST_TEMPORAL_UI: ui }, ready };
  }

  async #startModel(): Promise<Env> {
    const script = this.#options.script ?? (this.#settings.config.default_model ? undefined : demoScript);
    if (!script) return {};
    const model = await startScriptedModel(script);
    this.#cleanUps.push(model.close);
    return { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: '', HOLDFAST_MODEL: DEMO_MODEL };
  }

  async #startRoles(env: Env): Promise<void> {
    // They would all want the one port, and need no probe: their parent watches them.
    const workers = Array.from({ length: this.#settings.workers }, (_, i) =>
      roleLaunch('worker', `worker-${i + 1}`, { ...env, HOLDFAST_WORKER_PORT: '' }),
    );
    const launches = [roleLaunch('api', 'api', env), ...workers];
    await Promise.all(launches.map((launch) => this.#supervise(this.roles, launch, this.#options.onLog)));
  }

  async #portFor(name: keyof Ports): Promise<number> {
    const usual = this.#settings.port === DEFAULT_PORT ? USUAL_PORTS[name] : undefined;
    const { port, release } = await reservePort(usual ?? this.#folder.ports[name]);
    this.#cleanUps.push(release);
    this.#folder.ports = { ...this.#folder.ports, [name]: port };
    return port;
  }

  #supervise(group: Service[], launch: Launch, onLog?: Options['onLog']): Promise<void> {
    if (this.#stopped) throw new Error('The stack was stopped while it was starting');
    const { name } = launch;
    const writeLog = this.#folder.logWriter(name);
    const service = new Service(launch, {
      report: this.#report,
      onStart: (pid) => noteProcess(this.#folder.pids, name, pid),
      onLine(line) {
        writeLog(line);
        onLog?.(name, line);
      },
    });
    group.push(service);
    const ready = service.start().then(() => this.#report(`Started ${name}`));
    // It may fail before the other servers are far enough along for anyone to be waiting.
    ready.catch(() => {});
    return ready;
  }

  /** Workers hand their tasks back through the servers, so those go last. */
  async #stopEverything(): Promise<void> {
    for (const group of [this.roles, this.servers]) await Promise.all(group.map((service) => service.stop()));
    for (const cleanUp of this.#cleanUps.toReversed()) await cleanUp();
  }
}
