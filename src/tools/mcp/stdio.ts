// The SDK's own stdio transport leaves a server running when the worker is killed, and stops only the launcher of one
// that npx or uvx started.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { getDefaultEnvironment } from '@modelcontextprotocol/sdk/client/stdio.js';
import { deserializeMessage, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import type { McpServerConfig } from '../../domain/config.ts';
import { MAX_MCP_MESSAGE_BYTES } from '../../domain/limits.ts';

/** Runs the server beside a watcher that ends their process group once the worker's end of descriptor 3 closes. */
const TETHER = `(trap '' TERM; read _ <&3; kill -TERM 0; sleep 1; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`;
const LAST_WORDS_CHARS = 1000;
const NEWLINE = 10;

type Launch = Extract<McpServerConfig, { command: string }>;

export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** Why the server is gone, if it went by itself. */
  fate?: string;
  readonly #launch: Launch;
  #child?: ChildProcess;
  #lastWords = '';

  constructor(launch: Launch) {
    this.#launch = launch;
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.#launch;
    if (cwd && !existsSync(cwd)) throw new Error(`its cwd, ${cwd}, does not exist`);
    const child = spawn('/bin/sh', ['-c', TETHER, 'sh', command, ...args], {
      cwd,
      env: { ...getDefaultEnvironment(), ...env },
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    });
    this.#child = child;
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#lastWords = (this.#lastWords + text).slice(-LAST_WORDS_CHARS);
    });
    // A write to a server that has died fails, and its exit says why.
    child.stdin.on('error', () => {});
    // What the server started may hold its pipes open, and the watcher ends that too.
    child.once('exit', () => child.stdio[3]?.destroy());
    child.once('close', (code, signal) => {
      this.#end(signal ? `it was killed by ${signal}` : `it exited with code ${code}`);
    });
    this.#read(child.stdout);
    await once(child, 'spawn');
  }

  /** The end of what the server wrote to stderr, which is where it says why it stopped or what it waits for. */
  get lastWords(): string {
    // Part of a secret would not be recognised as one, so a word that was cut is left out.
    const isCut = this.#lastWords.length === LAST_WORDS_CHARS;
    return (isCut ? this.#lastWords.replace(/^\S+/, '') : this.#lastWords).trim();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin?.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#end();
  }

  #read(output: Readable): void {
    let lineBytes = 0;
    output.on('data', (chunk: Buffer) => {
      lineBytes = chunk.includes(NEWLINE) ? 0 : lineBytes + chunk.length;
      if (lineBytes > MAX_MCP_MESSAGE_BYTES)
        this.#end(`it sent more than ${MAX_MCP_MESSAGE_BYTES} bytes in one message`);
    });
    createInterface({ input: output }).on('line', (line) => {
      try {
        this.onmessage?.(deserializeMessage(line));
      } catch {
        // Many servers print a banner or a log among their messages.
      }
    });
  }

  #end(fate?: string): void {
    if (!this.#child) return;
    for (const pipe of this.#child.stdio) pipe?.destroy();
    this.#child = undefined;
    this.fate = fate;
    this.onclose?.();
  }
}
