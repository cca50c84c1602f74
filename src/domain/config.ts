// The operator's configuration, after the environment and the YAML file have been read and checked.
import type { CustomTool, Limits, Permissions } from './requests.ts';

export interface ModelConfig {
  alias: string;
  base_url: string;
  /** Read on the worker when a call is made, so that the API need not hold the key. */
  api_key_env?: string;
  model: string;
  context_tokens: number;
  /** US dollars per million tokens. */
  price?: { input: number; output: number; cached_input?: number };
  /** Added to every request body. */
  params?: Record<string, unknown>;
  headers?: Record<string, string>;
  vision: boolean;
  /** A stream that is silent for this long is given up. */
  idle_timeout_s: number;
}

export type McpServerConfig = {
  /** The tools that are safe to repeat and need no approval; `true` for all. */
  read_only: boolean | string[];
  timeout_s: number;
} & (
  | { command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { url: string; headers: Record<string, string> }
);

export interface Config {
  models: Record<string, ModelConfig>;
  /** Absent when no provider is set. */
  default_model?: string;
  mcp_servers: Record<string, McpServerConfig>;
  tools: (CustomTool & { url: string })[];
  /** A secret's name in commands, to the worker's variable that holds it. */
  secrets: Record<string, { env: string }>;
  permissions: Permissions;
  limits: Limits;
  /** Private hosts and CIDR ranges that callers' tool and webhook URLs may reach. */
  allow_private_urls: string[];
  /** Tasks that ended longer ago are deleted. */
  retention_days?: number;
}

/** The alias of the scripted model that `holdfast up` serves when no provider is set. */
export const DEMO_MODEL = 'demo';
