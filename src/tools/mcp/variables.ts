import type { McpServerConfig } from '../../domain/config.ts';
import { HoldfastError } from '../../domain/errors.ts';
import { type Mask, maskFor } from '../../workspace/secrets.ts';

const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;

/** Fills the worker's variables into `env` or `headers`. The mask keeps their values out of errors and logs. */
export function withVariables(server: string, config: McpServerConfig): { config: McpServerConfig; mask: Mask } {
  const used: Record<string, string> = {};
  function variable(_reference: string, name: string): string {
    const value = process.env[name];
    if (!value) throw new HoldfastError('bad_setting', `mcp_servers.${server} refers to ${name}, which is not set.`);
    used[name] = value;
    return value;
  }
  const filled = (values: Record<string, string>) =>
    Object.fromEntries(Object.entries(values).map(([key, value]) => [key, value.replace(REFERENCE, variable)]));

  const values = 'command' in config ? { env: filled(config.env) } : { headers: filled(config.headers) };
  return { config: { ...config, ...values }, mask: maskFor(used) };
}
