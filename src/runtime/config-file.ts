import { parseDocument } from 'yaml';
import { z } from 'zod';
import type { Config, McpServerConfig, ModelConfig } from '../domain/config.ts';
import { messageOf } from '../domain/errors.ts';
import { CustomTool, EnvName, explainIssues, HttpUrl, JsonObject, Limits, Permissions } from '../domain/requests.ts';
import { badSetting } from './environment.ts';
import { readIfPresent } from './files.ts';

const DEFAULT_CONFIG_FILE = 'holdfast.yml';

/** YAML reads `8080` and `true` as a number and a boolean, also where the writer meant text. */
const Text = z.union([z.string(), z.number(), z.boolean()], 'expected text').transform(String);
const TextMap = z.record(z.string(), Text);
const Dollars = z.number().nonnegative();

const Model = z.strictObject({
  base_url: HttpUrl,
  api_key_env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, 'expected the name of the variable that holds the key, not the key')
    .optional(),
  model: Text.optional(),
  context_tokens: z.int().min(1000).default(128_000),
  price: z.strictObject({ input: Dollars, output: Dollars, cached_input: Dollars.optional() }).optional(),
  params: JsonObject.optional(),
  headers: TextMap.optional(),
  vision: z.boolean().default(true),
  idle_timeout_s: z.number().positive().max(86_400).default(300),
});

/** It becomes part of its tools' names, between two `__`. */
const McpServerName = z
  .string()
  .regex(
    /^(?!.*__)[\w-]{0,31}[A-Za-z0-9]$/,
    'use up to 32 letters, digits, "-" or single "_", ending in a letter or digit',
  );

const McpServer = z
  .strictObject({
    command: z.string().min(1).optional(),
    args: z.array(Text).default([]),
    env: TextMap.default({}),
    cwd: z.string().optional(),
    url: HttpUrl.optional(),
    headers: TextMap.default({}),
    read_only: z.union([z.boolean(), z.array(z.string())], 'expected true, or a list of tools').default(false),
    timeout_s: z.number().positive().max(86_400).default(60),
  })
  .transform(({ command, args, env, cwd, url, headers, ...common }, context): McpServerConfig => {
    if (command && !url) return { ...common, command, args, env, cwd };
    if (url && !command) return { ...common, url, headers };
    context.addIssue('give either command or url');
    return z.NEVER;
  });

const SecretSource = z.union(
  [EnvName.transform((env) => ({ env })), z.strictObject({ env: EnvName })],
  "expected the name of the worker's variable, or {env}",
);

const Secrets = z.union(
  [
    z.array(EnvName).transform((names) => Object.fromEntries(names.map((env) => [env, { env }]))),
    z.record(EnvName, SecretSource),
  ],
  'expected a list of variable names, or a map',
);

const isHostAndPort = (text: string): boolean =>
  /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i.test(text) && URL.canParse(`http://${text}`);

const PrivatePlace = z
  .string()
  .refine(
    (text) => isHostAndPort(text) || z.union([z.ipv6(), z.cidrv4(), z.cidrv6()]).safeParse(text).success,
    'expected a host, host:port, or a CIDR range such as 10.0.0.0/8',
  );

const ConfigFile = z
  .strictObject({
    models: z.record(z.string().min(1), Model).default({}),
    default_model: Text.optional(),
    mcp_servers: z.record(McpServerName, McpServer).default({}),
    tools: z
      .array(CustomTool.extend({ url: HttpUrl }))
      .refine((tools) => new Set(tools.map(({ name }) => name)).size === tools.length, 'two tools have the same name')
      .default([]),
    secrets: Secrets.default({}),
    permissions: Permissions.default({}),
    limits: Limits.default({}),
    allow_private_urls: z.array(PrivatePlace).default([]),
    retention_days: z.number().positive().optional(),
  })
  .refine(({ models, default_model }) => default_model === undefined || Object.hasOwn(models, default_model), {
    path: ['default_model'],
    error: 'not one of the aliases under models',
  });

const named = (alias: string, model: z.infer<typeof Model>): ModelConfig => ({
  ...model,
  alias,
  model: model.model ?? alias,
});

/** A model with every default, as if the file had named it. */
export const plainModel = (alias: string, base_url: string, api_key_env?: string): ModelConfig =>
  named(alias, Model.parse({ base_url, api_key_env }));

function parseYaml(path: string, text: string): unknown {
  if (text.includes('\0')) throw badSetting(`${path} is not UTF-8 text. Save it as UTF-8.`);
  try {
    const document = parseDocument(text, { merge: true });
    if (document.errors[0]) throw document.errors[0];
    return document.toJS();
  } catch (error) {
    // The lines after the first quote the file, which may hold a secret.
    throw badSetting(`${path}: ${messageOf(error).replace(/:?\n[\s\S]*/, '')}`);
  }
}

/** A section whose entries are all commented out reads as null. */
const withoutEmptySections = (value: unknown): unknown =>
  typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value ?? {}).filter(([, section]) => section !== null))
    : value;

/** Reads the file that HOLDFAST_CONFIG names, or else the default one if it is there. */
export function readConfigFile(chosenPath: string | undefined): Config {
  const path = chosenPath ?? DEFAULT_CONFIG_FILE;
  const text = readIfPresent(path);
  if (text === undefined && chosenPath) throw badSetting(`HOLDFAST_CONFIG: there is no file ${chosenPath}`);
  const parsed = ConfigFile.safeParse(withoutEmptySections(parseYaml(path, text ?? '')));
  if (!parsed.success) throw badSetting(`${path}: ${explainIssues(parsed.error)}`);
  const models = Object.entries(parsed.data.models).map(([alias, model]) => named(alias, model));
  return {
    ...parsed.data,
    models: Object.fromEntries(models.map((model) => [model.alias, model])),
    default_model: parsed.data.default_model ?? models[0]?.alias,
  };
}
