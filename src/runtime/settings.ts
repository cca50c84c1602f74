import { resolve } from 'node:path';
import { z } from 'zod';
import type { Config } from '../domain/config.ts';
import { HttpUrl } from '../domain/requests.ts';
import { plainModel, readConfigFile } from './config-file.ts';
import { badSetting, DEFAULT_DATA_DIR, DEFAULT_PORT, ENV_FILE, localUrl, readEnvFile } from './environment.ts';

const OPENAI_URL = 'https://api.openai.com/v1';
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

export interface Settings {
  dataDir: string;
  host: string;
  port: number;
  workerPort?: number;
  apiKey?: string;
  url: string;
  workers: number;
  sandbox: 'auto' | 'external';
  databaseUrl?: string;
  taskQueue: string;
  temporalUiUrl?: string;
  drainSeconds: number;
  sweepSeconds: number;
  silenceSeconds: number;
  signingSecret?: string;
  logLevel: (typeof LOG_LEVELS)[number];
  config: Config;
}

function wholeNumber(min: number, max: number) {
  const error = `expected a whole number from ${min} to ${max}`;
  return z.coerce.number(error).int(error).min(min, error).max(max, error);
}

function seconds(min: number) {
  const error = `expected a number of seconds from ${min} to 86400`;
  return z.coerce.number(error).min(min, error).max(86_400, error);
}

const Variables = z.object({
  OPENAI_BASE_URL: HttpUrl.optional(),
  OPENAI_API_KEY: z.string().optional(),
  HOLDFAST_MODEL: z.string().optional(),
  HOLDFAST_CONFIG: z.string().optional(),
  HOLDFAST_DATA: z.string().default(DEFAULT_DATA_DIR),
  HOLDFAST_HOST: z.union([z.ipv6(), z.hostname()], 'expected a host name or an IP address').default('127.0.0.1'),
  HOLDFAST_PORT: wholeNumber(1, 65_535).default(DEFAULT_PORT),
  HOLDFAST_WORKER_PORT: wholeNumber(1, 65_535).optional(),
  HOLDFAST_URL: HttpUrl.optional(),
  HOLDFAST_API_KEY: z
    .string()
    .regex(/^[!-~]+$/, 'use printable ASCII without spaces')
    .optional(),
  HOLDFAST_SIGNING_SECRET: z
    .string()
    .regex(/^whsec_[A-Za-z0-9+/]{16,}={0,2}$/, 'expected "whsec_" and then base64, as from: openssl rand -base64 32')
    .optional(),
  HOLDFAST_WORKERS: wholeNumber(0, 64).default(2),
  HOLDFAST_SANDBOX: z.enum(['auto', 'external'], 'expected auto or external').default('auto'),
  HOLDFAST_TASK_QUEUE: z.string().default('holdfast'),
  HOLDFAST_TEMPORAL_UI: HttpUrl.optional(),
  HOLDFAST_DRAIN_SECONDS: seconds(0).default(0),
  HOLDFAST_SWEEP_SECONDS: seconds(0.1).default(60),
  HOLDFAST_SILENCE_SECONDS: seconds(0).default(600),
  HOLDFAST_LOG_LEVEL: z.enum(LOG_LEVELS, `expected one of ${LOG_LEVELS.join(', ')}`).default('info'),
  DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, 'expected postgres://user:password@host:port/database')
    .optional(),
});
type Variables = z.infer<typeof Variables>;

function parseVariables(inFile: Record<string, string>): Variables {
  const given = Object.entries(process.env).map(([name, value]) => [name, value?.trim() || undefined]);
  const parsed = Variables.safeParse(Object.fromEntries(given));
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => {
    const name = String(path[0]);
    return `${inFile[name] === process.env[name] ? `${ENV_FILE}: ` : ''}${name}: ${message}`;
  });
  throw badSetting([...new Set(faults)].join('; '));
}

/** A name with our prefix is either a setting, or a key or secret that the configuration refers to. */
function refuseMisspelt(names: string[], config: Config): void {
  const words = new Set(JSON.stringify(config).match(/\w+/g));
  const isKnown = (name: string): boolean => name in Variables.shape || words.has(name);
  const unknown = names.find((name) => name.startsWith('HOLDFAST_') && !isKnown(name));
  if (unknown) throw badSetting(`${ENV_FILE}: ${unknown}: there is no such setting`);
}

/** HOLDFAST_MODEL picks a configured alias, or names a model at the provider that the OPENAI_ variables describe. */
function withChosenModel(config: Config, variables: Variables): Config {
  const { HOLDFAST_MODEL: alias, OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: key } = variables;
  if (!alias) {
    if (config.default_model || !(baseUrl || key)) return config;
    const given = baseUrl ? 'OPENAI_BASE_URL' : 'OPENAI_API_KEY';
    throw badSetting(`${given} is set, but HOLDFAST_MODEL is not. Name a model, or unset ${given} for the demo model.`);
  }
  if (Object.hasOwn(config.models, alias)) return { ...config, default_model: alias };
  if (!baseUrl && !key) {
    const aliases = Object.keys(config.models).join(', ');
    const orAlias = aliases && `, or choose a configured model (${aliases})`;
    throw badSetting(
      `HOLDFAST_MODEL is "${alias}", but has no provider. Set OPENAI_API_KEY or OPENAI_BASE_URL${orAlias}.`,
    );
  }
  const model = plainModel(alias, baseUrl ?? OPENAI_URL, key && 'OPENAI_API_KEY');
  return { ...config, models: { ...config.models, [alias]: model }, default_model: alias };
}

/** Reads the environment, `.env` and the configuration file. The environment wins over `.env`. */
export function loadSettings(): Settings {
  const inFile = readEnvFile();
  for (const [name, value] of Object.entries(inFile)) process.env[name] ??= value;
  const variables = parseVariables(inFile);
  const config = readConfigFile(variables.HOLDFAST_CONFIG);
  refuseMisspelt(Object.keys(inFile), config);
  return {
    dataDir: resolve(variables.HOLDFAST_DATA),
    host: variables.HOLDFAST_HOST,
    port: variables.HOLDFAST_PORT,
    workerPort: variables.HOLDFAST_WORKER_PORT,
    apiKey: variables.HOLDFAST_API_KEY,
    url: variables.HOLDFAST_URL?.replace(/\/+$/, '') ?? localUrl(variables.HOLDFAST_HOST, variables.HOLDFAST_PORT),
    workers: variables.HOLDFAST_WORKERS,
    sandbox: variables.HOLDFAST_SANDBOX,
    databaseUrl: variables.DATABASE_URL,
    taskQueue: variables.HOLDFAST_TASK_QUEUE,
    temporalUiUrl: variables.HOLDFAST_TEMPORAL_UI?.replace(/\/+$/, ''),
    drainSeconds: variables.HOLDFAST_DRAIN_SECONDS,
    sweepSeconds: variables.HOLDFAST_SWEEP_SECONDS,
    silenceSeconds: variables.HOLDFAST_SILENCE_SECONDS,
    signingSecret: variables.HOLDFAST_SIGNING_SECRET,
    logLevel: variables.HOLDFAST_LOG_LEVEL,
    config: withChosenModel(config, variables),
  };
}
