// The reference MCP servers, set up so that a test sees which calls reach them.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer as createEverything } from '@modelcontextprotocol/server-everything/dist/server/index.js';

const EVERYTHING = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-everything/dist/index.js'));
export const FILESYSTEM = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-filesystem/dist/index.js'));

/** The tool of server-everything that answers after `duration` seconds. */
export const SLOW = 'trigger-long-running-operation';

const callsAmong = (messages) => messages.filter((message) => message?.method === 'tools/call').map((m) => m.params);

/** server-everything over stdio, working in `folder`. It has a child process, as one that npx starts does. */
export function stdioEverything(folder: string) {
  const launcher = 'echo $$ > pid; exec "$@" < <(tee -a input)';
  // Given a socket as its input, as here, bash would first run the user's .bashrc, with whatever that waits for.
  const args = ['--norc', '-c', launcher, 'bash', process.execPath, EVERYTHING];
  const read = (file: string) => readFileSync(join(folder, file), 'utf8').trim();
  const messages = () => read('input').split('\n');
  return {
    config: { command: 'bash', args, cwd: folder },
    /** Of the latest one to start. */
    pid: () => Number(read('pid')),
    calls: () => callsAmong(messages().map((line) => JSON.parse(line))),
  };
}

/** server-everything over Streamable HTTP. Its own launcher would listen on every interface. */
export async function httpEverything() {
  const sessions = new Map();
  const requests = [];

  async function newSession() {
    const { server, cleanup } = createEverything();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, { server, transport, cleanup }),
    });
    await server.connect(transport);
    return transport;
  }

  const listener = createServer(async (request, response) => {
    const id = request.headers['mcp-session-id'];
    const transport = id ? sessions.get(id)?.transport : await newSession();
    if (!transport) return response.writeHead(404).end();
    const body = request.method === 'POST' ? await json(request) : undefined;
    requests.push({ body, headers: request.headers });
    await transport.handleRequest(request, response, body);
  });
  await once(listener.listen(0, '127.0.0.1').unref(), 'listening');

  function forgetSessions() {
    for (const [id, { cleanup }] of sessions) cleanup(id);
    sessions.clear();
  }

  return {
    url: `http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`,
    requests,
    calls: () => callsAmong(requests.map(({ body }) => body)),
    forgetSessions,
    /** In the sessions that are open now. */
    addTool(name: string) {
      for (const { server } of sessions.values()) server.registerTool(name, {}, () => ({ content: [] }));
    },
    close() {
      listener.close().closeAllConnections();
      forgetSessions();
    },
  };
}
