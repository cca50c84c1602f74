// A configured MCP server as one worker knows it. The session is opened at start and kept open in the background,
// and the last list of tools outlives it, so that starting a run asks the server nothing.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import type { McpServerConfig } from '../../domain/config.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Logger } from '../../domain/logger.ts';
import type { ToolResult, ToolSpec } from '../../domain/tools.ts';
import { inDoubt, notSent } from '../outcomes.ts';
import type { Connection } from './connection.ts';
import { exposedName, prefixOf } from './names.ts';
import { resultOf } from './results.ts';
import { type Masks, withVariables } from './variables.ts';

/** Counted from the worker's start, so that a server which never comes up is waited for once, not by every run. */
const FIRST_LIST_PATIENCE_SECONDS = 10;
const MAX_RECONNECT_SECONDS = 60;

type Description = Pick<ToolSpec, 'name' | 'description' | 'parameters'>;

export class McpServer {
  readonly #name: string;
  readonly #config: McpServerConfig;
  readonly #masks: Masks;
  readonly #log: Logger;
  readonly #firstTry: Promise<unknown>;
  /** By the names that the model sees. */
  #tools?: Map<string, Tool>;
  #connection?: Promise<Connection>;
  /** Set while it is still opening too. */
  #newest?: Connection;
  #reconnect?: NodeJS.Timeout;
  #failures = 0;
  #closed = false;

  constructor(name: string, configured: McpServerConfig, log: Logger) {
    const { config, masks } = withVariables(name, configured);
    this.#name = name;
    this.#config = config;
    this.#masks = masks;
    this.#log = log;
    const patience = sleep(FIRST_LIST_PATIENCE_SECONDS * 1000, undefined, { ref: false });
    this.#firstTry = Promise.race([this.#warmUp(), patience]);
  }

  owns(tool: string): boolean {
    return tool.startsWith(prefixOf(this.#name));
  }

  /** What the server offers now. Never rejects: one that has not been reached offers nothing. */
  async list(): Promise<ToolSpec[]> {
    await this.#firstTry;
    const tools = [...(this.#tools ?? [])].map((entry) => this.#specOf(describe(entry)));
    return tools.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** This server's among a task's tools, with `read_only` as it is configured now. */
  among(tools: ToolSpec[]): ToolSpec[] {
    return tools.filter(({ source, name }) => source === 'mcp' && this.owns(name)).map((tool) => this.#specOf(tool));
  }

  /** Rejects only when `signal` aborts. */
  async call(name: string, args: Record<string, unknown>, signal: AbortSignal, isRetry = false): Promise<ToolResult> {
    const connection = await this.#connectInTime(signal);
    if (typeof connection === 'string') return notSent(this.#blame('is not available', connection));
    const tool = this.#tools?.get(name);
    if (!tool) return notSent(`The MCP server "${this.#name}" no longer has this tool.`);

    const answer = await connection.call(tool.name, args, signal);
    if ('content' in answer) {
      this.#failures = 0;
      const result = await resultOf(answer);
      return { ...result, output: this.#masks.result(result.output) };
    }
    if (answer.sent) return inDoubt(this.#blame('failed during the call', answer.reason));
    // A server that has restarted knows nothing of the old session.
    if (!isRetry && !(await connection.isAlive())) return this.call(name, args, signal, true);
    return notSent(this.#blame('did not take it', answer.reason));
  }

  /** Ends the session for good, once it has started or failed to. */
  close(): void {
    this.#closed = true;
    clearTimeout(this.#reconnect);
    this.#connection?.then((connection) => connection.close('the worker is stopping')).catch(() => {});
  }

  /** Only the configuration can call a tool harmless: a server's own hints count for nothing. */
  #specOf({ name, description, parameters }: Description): ToolSpec {
    const marked = this.#config.read_only;
    const read_only = Array.isArray(marked) ? marked.some((tool) => exposedName(this.#name, tool) === name) : marked;
    const recovery = read_only ? 'repeatable' : 'at_most_once';
    return { name, description, parameters, source: 'mcp', recovery, read_only };
  }

  #blame(what: string, reason: string): string {
    return `The MCP server "${this.#name}" ${what}: ${this.#masks.failure(reason)}`;
  }

  /** The connection, or why there is none. */
  async #connectInTime(signal: AbortSignal): Promise<Connection | string> {
    const { timeout_s } = this.#config;
    const settled = new AbortController();
    const late = `it did not start within ${timeout_s} s`;
    const timeout = sleep(timeout_s * 1000, undefined, { signal: AbortSignal.any([signal, settled.signal]) });
    try {
      return (await Promise.race([this.#connect(), timeout])) ?? this.#newest?.withLastWords(late) ?? late;
    } catch (error) {
      signal.throwIfAborted();
      return messageOf(error);
    } finally {
      settled.abort();
    }
  }

  #connect(): Promise<Connection> {
    clearTimeout(this.#reconnect);
    this.#connection ??= import('./connection.ts').then(async ({ Connection }) => {
      const connection = new Connection(this.#config, {
        onTools: (tools) => {
          this.#tools = new Map(tools.map((tool) => [exposedName(this.#name, tool.name), tool]));
        },
        onClose: (reason) => this.#lost(reason),
      });
      this.#newest = connection;
      await connection.open();
      this.#log.info({ mcp_server: this.#name, tools: this.#tools?.size }, 'an MCP server is connected');
      return connection;
    });
    return this.#connection;
  }

  /** A failure is dealt with as a lost connection. */
  #warmUp(): Promise<unknown> {
    return this.#connect().catch(() => {});
  }

  #lost(reason: string): void {
    if (this.#closed) return;
    this.#log.warn({ mcp_server: this.#name, reason: this.#masks.failure(reason) }, 'an MCP server is down');
    this.#connection = undefined;
    const seconds = Math.min(2 ** this.#failures++, MAX_RECONNECT_SECONDS);
    this.#reconnect = setTimeout(() => this.#warmUp(), seconds * 1000).unref();
  }
}

/** Some providers refuse an object schema that has no `properties`. */
const describe = ([name, { description = '', inputSchema }]: [string, Tool]): Description => ({
  name,
  description,
  parameters: { ...inputSchema, properties: inputSchema.properties ?? {} },
});
