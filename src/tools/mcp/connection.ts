// One session with an MCP server. This file loads the SDK, so it is itself loaded only when a server is configured.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { FetchLike, Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  ListToolsResultSchema,
  McpError,
  type Tool,
  ToolListChangedNotificationSchema,
} from '@modelcontextprotocol/sdk/types.js';
import type { McpServerConfig } from '../../domain/config.ts';
import { headline } from '../../domain/content.ts';
import { codeOf, messageOf } from '../../domain/errors.ts';
import { MAX_MCP_MESSAGE_BYTES } from '../../domain/limits.ts';
import type { Failure } from '../../outbound/sender.ts';
import { StdioTransport } from './stdio.ts';

/** Long enough for npx to fetch a server first. */
const START_TIMEOUT_MS = 120_000;
const MAX_LIST_PAGES = 1000;
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

interface Listeners {
  onTools(tools: Tool[]): void;
  /** Called once, also when the session never opened. */
  onClose(reason: string): void;
}

export class Connection {
  readonly #client = new Client({ name: 'holdfast', version: '1' });
  readonly #config: McpServerConfig;
  readonly #listeners: Listeners;
  #transport?: Transport & { fate?: string; lastWords?: string };
  #closedBecause?: string;
  #checking?: Promise<boolean>;

  constructor(config: McpServerConfig, listeners: Listeners) {
    this.#config = config;
    this.#listeners = listeners;
  }

  /** Resolves once the tools are known. */
  async open(): Promise<void> {
    const client = this.#client;
    client.setNotificationHandler(ToolListChangedNotificationSchema, async () => {
      this.#listeners.onTools(await this.#listTools());
    });
    try {
      this.#transport = await transportFor(this.#config);
      await client.connect(this.#transport, { timeout: START_TIMEOUT_MS });
      this.#listeners.onTools(client.getServerCapabilities()?.tools ? await this.#listTools() : []);
    } catch (error) {
      throw new Error(this.close(this.withLastWords(this.#transport?.fate ?? explain(error))));
    }
    client.onclose = () => this.close(this.withLastWords(this.#transport?.fate ?? 'the connection closed'));
    // Over HTTP, a broken stream is the only sign that the server has gone.
    client.onerror = () => void this.isAlive();
  }

  /** An error that the server answers with is a result. Rejects only when `signal` aborts. */
  async call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult | Failure> {
    signal.throwIfAborted();
    if (this.#closedBecause) return { sent: false, reason: this.#closedBecause };
    const { timeout_s } = this.#config;
    // The SDK never lets go of a signal, and would cancel a call that is long over.
    const cancel = new AbortController();
    const onAbort = () => cancel.abort(signal.reason);
    signal.addEventListener('abort', onAbort);
    try {
      const request = { method: 'tools/call', params: { name, arguments: args } } as const;
      const options = { signal: cancel.signal, timeout: timeout_s * 1000 };
      return await this.#client.request(request, CallToolResultSchema, options);
    } catch (error) {
      signal.throwIfAborted();
      if (isTurnedAway(error)) return { sent: false, reason: explain(error) };
      if (this.#closedBecause) return { sent: true, reason: this.#closedBecause };
      if (isAnswer(error)) return { isError: true, content: [{ type: 'text', text: error.message }] };
      void this.isAlive();
      return {
        sent: true,
        reason: error instanceof McpError ? `no answer came within ${timeout_s} s` : explain(error),
      };
    } finally {
      signal.removeEventListener('abort', onAbort);
    }
  }

  /** Closes the session if it is not. A server that does one thing at a time gets as long as a call would. */
  isAlive(): Promise<boolean> {
    this.#checking ??= this.#client
      .ping({ timeout: this.#config.timeout_s * 1000 })
      .catch((error: unknown) => isAnswer(error) || this.close(`it stopped answering (${explain(error)})`))
      .then(() => {
        this.#checking = undefined;
        return !this.#closedBecause;
      });
    return this.#checking;
  }

  async #listTools(): Promise<Tool[]> {
    const tools: Tool[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages < MAX_LIST_PAGES; pages++) {
      const page = await this.#client.request({ method: 'tools/list', params: { cursor } }, ListToolsResultSchema);
      tools.push(...page.tools);
      cursor = page.nextCursor;
      // A tool that runs only as an MCP task cannot be called in the plain way.
      if (!cursor) return tools.filter(({ execution }) => execution?.taskSupport !== 'required');
    }
    throw new Error(`its list of tools has more than ${MAX_LIST_PAGES} pages`);
  }

  withLastWords(reason: string): string {
    const words = this.#transport?.lastWords;
    return words ? `${reason}, after writing: ${words}` : reason;
  }

  /** Gives the first reason that there was. */
  close(reason: string): string {
    if (this.#closedBecause) return this.#closedBecause;
    this.#closedBecause = reason;
    void this.#client.close();
    this.#listeners.onClose(reason);
    return reason;
  }
}

async function transportFor(config: McpServerConfig): Promise<Transport> {
  if ('command' in config) return new StdioTransport(config);
  const undici = await import('undici');
  // The built-in fetch gives up after five silent minutes, whatever the call's own timeout.
  const dispatcher = new undici.Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_MCP_MESSAGE_BYTES });
  const fetch = (url: string | URL, init?: object) => undici.fetch(url, { ...init, dispatcher });
  return new StreamableHTTPClientTransport(new URL(config.url), {
    requestInit: { headers: config.headers },
    fetch: fetch as FetchLike,
  });
}

const causeOf = (error: unknown): unknown => (error instanceof Error && error.cause) || error;

const isAnswer = (error: unknown): error is McpError =>
  error instanceof McpError && error.code !== ErrorCode.RequestTimeout;

/** The request never got as far as a tool. */
function isTurnedAway(error: unknown): boolean {
  const status = (error instanceof StreamableHTTPError && error.code) || 0;
  return (status >= 300 && status < 500) || NEVER_CONNECTED.includes(codeOf(causeOf(error)) ?? '');
}

function explain(error: unknown): string {
  if (error instanceof StreamableHTTPError) return `HTTP ${error.code}, ${headline(error.message, 500)}`;
  return headline(messageOf(causeOf(error)) || String(codeOf(causeOf(error))), 500);
}
