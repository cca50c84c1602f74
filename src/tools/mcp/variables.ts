import type { McpServerConfig } from '../../domain/config.ts';
import { HoldfastError } from '../../domain/errors.ts';
import { type Mask, maskFor } from '../../workspace/secrets.ts';

const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;
const CREDENTIAL_NAME = /(KEY|TOKEN|SECRET|PASS(WORD|WD)?|_PAT|AUTH(ORIZATION)?|CREDENTIALS?|COOKIE)$/i;
/** Anything shorter would also be found in ordinary text. */
const MIN_CREDENTIAL_CHARS = 8;

export interface Masks {
  /** Hides every variable's value. */
  failure: Mask;
  /** Hides credentials only, since a result may need a folder or an address that came from a variable. */
  result: Mask;
}

/** Fills the worker's variables into `env` or `headers`. */
export function withVariables(server: string, config: McpServerConfig): { config: McpServerConfig; masks: Masks } {
  const used: Record<string, string> = {};
  function variable(_reference: string, name: string): string {
    const value = process.env[name];
    if (!value) throw new HoldfastError('bad_setting', `mcp_servers.${server} refers to ${name}, which is not set.`);
    used[name] = value;
    return value;
  }
  const field = 'command' in config ? 'env' : 'headers';
  const given = Object.entries('command' in config ? config.env : config.headers).map(
    ([name, value]) => [name, value.replace(REFERENCE, variable)] as const,
  );
  const credentials = [...given, ...Object.entries(used)].flatMap(credentialsIn);
  return {
    config: { ...config, [field]: Object.fromEntries(given) },
    masks: { failure: maskFor([...credentials, ...Object.values(used)]), result: maskFor(credentials) },
  };
}

function credentialsIn([name, value]: readonly [string, string]): string[] {
  const named = CREDENTIAL_NAME.test(name) ? value.replace(/^(Bearer|Basic) /i, '') : '';
  return [named, URL.parse(value)?.password ?? ''].filter(({ length }) => length >= MIN_CREDENTIAL_CHARS);
}
