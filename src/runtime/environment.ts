// Every CLI command loads this file, so it imports nothing heavy.
import { parse } from 'dotenv';
import { HoldfastError } from '../domain/errors.ts';
import { readIfPresent } from './files.ts';

export const ENV_FILE = '.env';
export const DEFAULT_DATA_DIR = '.holdfast';
export const DEFAULT_PORT = 7700;

const OUR_VARIABLE = /^[ \t]*(?:export[ \t]+)?((?:HOLDFAST|OPENAI|TEMPORAL|DATABASE)_\w+)/gm;

export const badSetting = (message: string): HoldfastError => new HoldfastError('bad_setting', message);

export function readEnvFile(): Record<string, string> {
  const text = readIfPresent(ENV_FILE) ?? '';
  if (text.includes('\0')) throw badSetting(`${ENV_FILE} is not UTF-8 text. Save it as UTF-8.`);
  // Node 20's own reader loses the variable that follows a BOM, an indented comment or a stray line.
  const variables = parse(text);
  for (const [, name = ''] of text.matchAll(OUR_VARIABLE)) {
    if (!(name in variables)) throw badSetting(`${ENV_FILE}: ${name}: write it as ${name}=value`);
    if (/^["']/.test(variables[name] ?? '')) throw badSetting(`${ENV_FILE}: ${name}: the quote is not closed`);
  }
  return variables;
}

/** Where a process on this machine reaches a server that listens on `host`. */
export function localUrl(host: string, port: number | string): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}
