import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { announceApi, localApi } from '../../src/runtime/local-api.ts';
import { loadSettings } from '../../src/runtime/settings.ts';
import { temporalConnectOptions } from '../../src/runtime/temporal.ts';
import { cleanEnv, makeScratch, removeScratch } from '../support/scratch.ts';

let folder: string;

beforeEach(() => {
  const [env, cwd] = [process.env, process.cwd()];
  folder = makeScratch('settings');
  process.env = { ...cleanEnv(), XDG_STATE_HOME: join(folder, 'state') };
  process.chdir(folder);
  return () => {
    process.env = env;
    process.chdir(cwd);
    return removeScratch(folder);
  };
});

function load(files: Record<string, string | Buffer>, env: Record<string, string> = {}) {
  for (const [name, content] of Object.entries(files)) writeFileSync(name, content);
  Object.assign(process.env, env);
  return loadSettings();
}

const asWindowsSavesIt = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;

const TWO_MODELS = `
models:
  fast: { base_url: "http://127.0.0.1:1/v1", model: small-1, price: { input: 1, output: 2 } }
  smart:
    base_url: http://127.0.0.1:2/v1 # a comment
    api_key_env: HOLDFAST_SMART_KEY
`;

test('with nothing set, the stack is on loopback and has no provider', () => {
  expect(load({})).toMatchObject({
    dataDir: join(folder, '.holdfast'),
    url: 'http://127.0.0.1:7700',
    workers: 2,
    sandbox: 'auto',
    config: { models: {}, default_model: undefined },
  });
});

describe('.env', () => {
  test('is read as people save it', () => {
    const text = `HOLDFAST_PORT=8000 # ours
  # indented comment
export HOLDFAST_API_KEY="a#b"
a stray line
HOLDFAST_WORKERS = '3'
HOLDFAST_MODEL=
`;
    expect(load({ '.env': asWindowsSavesIt(text) })).toMatchObject({ port: 8000, apiKey: 'a#b', workers: 3 });
  });

  test('gives way to the environment', () => {
    expect(load({ '.env': 'HOLDFAST_PORT=8000' }, { HOLDFAST_PORT: '9000' }).port).toBe(9000);
  });

  test("may be a Python environment's folder", () => {
    mkdirSync('.env');
    expect(load({}).port).toBe(7700);
  });

  test.each([
    ['HOLDFAST_PORT=80a', '.env: HOLDFAST_PORT: expected a whole number from 1 to 65535'],
    ['HOLDFAST_PORT 8000', '.env: HOLDFAST_PORT: write it as HOLDFAST_PORT=value'],
    ['HOLDFAST_PROT=8000', '.env: HOLDFAST_PROT: there is no such setting'],
    ['OPENAI_API_KEY="sk-1', '.env: OPENAI_API_KEY: the quote is not closed'],
    ['OPENAI_BASE_URL=localhost:11434', '.env: OPENAI_BASE_URL: expected an http or https URL'],
    [Buffer.from('\uFEFFHOLDFAST_PORT=8000', 'utf16le'), '.env is not UTF-8 text'],
  ])('with the mistake %s is refused', (text, message) => {
    expect(() => load({ '.env': text })).toThrow(message);
  });
});

describe('the model', () => {
  test("is at OpenAI when only a key and a name are given, and the key's value is not kept", () => {
    const settings = load({}, { OPENAI_API_KEY: 'sk-1', HOLDFAST_MODEL: 'gpt' });
    expect(settings.config).toMatchObject({
      default_model: 'gpt',
      models: { gpt: { model: 'gpt', base_url: 'https://api.openai.com/v1', api_key_env: 'OPENAI_API_KEY' } },
    });
    expect(JSON.stringify(settings)).not.toContain('sk-1');
  });

  test('needs no key at a base URL', () => {
    const { models } = load({}, { OPENAI_BASE_URL: 'http://127.0.0.1:1/v1', HOLDFAST_MODEL: 'qwen:7b' }).config;
    expect(models['qwen:7b']).toMatchObject({ api_key_env: undefined, context_tokens: 128_000 });
  });

  test('is the first configured one, unless another is chosen', () => {
    expect(load({ 'holdfast.yml': TWO_MODELS }).config.default_model).toBe('fast');
    expect(load({ '.env': 'HOLDFAST_MODEL=smart\nHOLDFAST_SMART_KEY=k' }).config.default_model).toBe('smart');
    expect(() => load({}, { HOLDFAST_MODEL: 'smrt' })).toThrow('choose a configured model (fast, smart)');
  });

  test.each([
    [{ OPENAI_API_KEY: 'sk-1' }, 'OPENAI_API_KEY is set, but HOLDFAST_MODEL is not'],
    [{ OPENAI_BASE_URL: 'http://127.0.0.1:1' }, 'OPENAI_BASE_URL is set, but HOLDFAST_MODEL is not'],
    [{ HOLDFAST_MODEL: 'gpt' }, 'Set OPENAI_API_KEY or OPENAI_BASE_URL'],
  ])('half set with %o is an error', (env, message) => {
    expect(() => load({}, env)).toThrow(message);
  });
});

describe('the configuration file', () => {
  test('is read as people save it', () => {
    const text = `${TWO_MODELS}
mcp_servers:
  files: { command: npx, args: [--port, 8080], env: { DEBUG: true } }
tools:
#  - name: later
secrets: [GITHUB_TOKEN]
`;
    expect(load({ 'holdfast.yml': asWindowsSavesIt(text) }).config).toMatchObject({
      models: { fast: { model: 'small-1' }, smart: { model: 'smart', base_url: 'http://127.0.0.1:2/v1' } },
      mcp_servers: { files: { args: ['--port', '8080'], env: { DEBUG: 'true' }, read_only: false } },
      tools: [],
      secrets: { GITHUB_TOKEN: { env: 'GITHUB_TOKEN' } },
    });
  });

  test('takes secrets as a map', () => {
    const { secrets } = load({ 'holdfast.yml': 'secrets: { A: BOT_A, B: { env: BOT_B } }' }).config;
    expect(secrets).toEqual({ A: { env: 'BOT_A' }, B: { env: 'BOT_B' } });
  });

  test('must exist when it is named', () => {
    expect(() => load({}, { HOLDFAST_CONFIG: 'other.yml' })).toThrow('there is no file other.yml');
  });

  test.each([
    ['model: {}', /^holdfast.yml: Unrecognized key: "model"$/],
    ['models: { a: { base_url: nowhere } }', /^holdfast.yml: models.a.base_url: expected an http or https URL$/],
    ['models: { a: { base_url: "http://a", api_key_env: sk-1 } }', /api_key_env: expected the name .* not the key$/],
    ['mcp_servers: { a: {} }', /^holdfast.yml: mcp_servers.a: give either command or url$/],
    ['permissions: { shell: yes }', /^holdfast.yml: permissions.shell: .*"allow"/],
    ['default_model: a', /^holdfast.yml: default_model: not one of/],
    ['limits:\n\trounds: 1', /^holdfast.yml: Tabs .* at line 2, column 1$/],
    ['limits: {}\nlimits: {}', /^holdfast.yml: .*unique at line 2, column 1$/],
  ])('with the mistake %j is refused', (text, message) => {
    expect(() => load({ 'holdfast.yml': text })).toThrow(message);
  });
});

test('a Temporal API key turns TLS on, also from .env', () => {
  load({ '.env': 'TEMPORAL_ADDRESS=127.0.0.1:1\nTEMPORAL_NAMESPACE=acme\nTEMPORAL_API_KEY=k' });
  expect(temporalConnectOptions()).toMatchObject({
    namespace: 'acme',
    connectionOptions: { address: '127.0.0.1:1', apiKey: 'k', tls: true },
  });
});

describe('the CLI finds the local stack', () => {
  function announce(dataDir: string, port: number) {
    const access = { url: `http://127.0.0.1:${port}`, apiKey: `key-${port}` };
    mkdirSync(dataDir);
    return { access, withdraw: announceApi(join(folder, dataDir), access) };
  }

  test("in the stack's directory, whatever its port", () => {
    announce('other', 7700);
    const { access } = announce('.holdfast', 8000);
    expect(localApi()).toEqual(access);
  });

  test('from another directory by its port, until it stops', () => {
    const usual = announce('one', 7700);
    const second = announce('two', 8000);
    expect(localApi()).toEqual(usual.access);
    process.env.HOLDFAST_PORT = '8000';
    expect(localApi()).toEqual(second.access);
    second.withdraw();
    expect(localApi().apiKey).toBeUndefined();
  });

  test('and never offers its key to another server', () => {
    announce('.holdfast', 7700);
    writeFileSync('.env', 'HOLDFAST_URL=http://elsewhere.example:7700/');
    expect(localApi()).toEqual({ url: 'http://elsewhere.example:7700', apiKey: undefined });
  });

  test("and never lets a folder's .env send the user's own key elsewhere", () => {
    writeFileSync('.env', 'HOLDFAST_URL=http://elsewhere.example');
    process.env.HOLDFAST_API_KEY = 'mine';
    expect(localApi).toThrow('only if your shell names it');
    process.env.HOLDFAST_URL = 'https://chosen.example';
    expect(localApi()).toEqual({ url: 'https://chosen.example', apiKey: 'mine' });
  });
});
