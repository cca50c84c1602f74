// A user's server on loopback, for HTTP tools and webhooks.
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { until } from './wait.ts';

interface Received {
  headers: IncomingHttpHeaders;
  raw: string;
  /** Tells one connection from another. */
  clientPort?: number;
}

type Answer = (response: ServerResponse, request: Received) => unknown;

export const reply =
  (status: number, body = '', headers = {}): Answer =>
  (response) =>
    response.writeHead(status, headers).end(body);

export const silence: Answer = () => {};

/** Gives the answers in order, one for each request; the last one repeats. */
export async function startReceiver(...answers: Answer[]) {
  const requests: Received[] = [];
  const server = createServer(async (request, response) => {
    const received = { headers: request.headers, raw: await text(request), clientPort: request.socket.remotePort };
    answers[Math.min(requests.push(received), answers.length) - 1](response, received);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address() as AddressInfo;
  return {
    port,
    url: `http://127.0.0.1:${port}/`,
    requests,
    received: (count: number) => until(() => requests.length >= count && requests, `${count} requests`),
    close: () => server.close().closeAllConnections(),
  };
}

/** The body, if the signature holds. */
export const verified = (secret: string, { raw, headers }: Received) => new Webhook(secret).verify(raw, headers);
