// Signed POSTs to other people's servers: HTTP tools and webhooks. Nothing here repeats a request or follows a redirect.
import { lookup } from 'node:dns';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { LookupFunction } from 'node:net';
import { messageOf } from '../domain/errors.ts';
import { MAX_HTTP_REPLY_BYTES } from '../domain/limits.ts';
import { outOfReach, Reach } from './addresses.ts';

export const NO_SIGNING_SECRET =
  'HOLDFAST_SIGNING_SECRET is not set, so calls cannot be signed. Set it to "whsec_" and the output of: openssl rand -base64 32';

/** Under the 5 s after which many servers close an idle connection: a call that crossed that close would be in doubt. */
const IDLE_MS = 4000;

export interface Message {
  url: string;
  /** The operator gave the URL, so it may lead anywhere. */
  trusted?: boolean;
  /** The same for every attempt. */
  id: string;
  json: string;
  headers?: Record<string, string>;
  timeoutSeconds: number;
}

export interface Reply {
  status: number;
  /** Reading stops once this is past MAX_HTTP_REPLY_BYTES. */
  body: Buffer;
}

export interface Failure {
  reason: string;
  /** Whether the server may have seen the request. */
  sent: boolean;
}

const agents = () => ({
  http: new http.Agent({ keepAlive: true, timeout: IDLE_MS }),
  https: new https.Agent({ keepAlive: true, timeout: IDLE_MS }),
});

export class Sender {
  readonly #secret: string | undefined;
  readonly #reach: Reach;
  /** Apart, so that a caller's URL never gets a connection that was made without the check. */
  readonly #agents = { trusted: agents(), checked: agents() };

  constructor(signingSecret: string | undefined, allowedPrivateUrls: string[]) {
    this.#secret = signingSecret;
    this.#reach = new Reach(allowedPrivateUrls);
  }

  /** Why nothing can be sent to a caller's URL, as far as that shows without trying. */
  objection(url: string): string | undefined {
    if (!this.#secret) return NO_SIGNING_SECRET;
    return this.#reach.rulesOut(new URL(url)) ? outOfReach(new URL(url)) : undefined;
  }

  /** Rejects only when `signal` aborts. */
  async post(message: Message, signal?: AbortSignal): Promise<Reply | Failure> {
    let sent = false;
    let timedOut = false;
    let timer: NodeJS.Timeout | undefined;
    try {
      const request = this.#open(message, await this.#signature(message), signal);
      timer = setTimeout(() => {
        timedOut = true;
        request.destroy();
      }, message.timeoutSeconds * 1000);
      whenConnected(request, () => {
        sent = true;
      });
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        request.on('response', resolve).on('error', reject).end(message.json);
      });
      return { status: response.statusCode ?? 0, body: await boundedBody(response) };
    } catch (error) {
      signal?.throwIfAborted();
      return { sent, reason: timedOut ? `No answer came within ${message.timeoutSeconds} s.` : explain(error, sent) };
    } finally {
      clearTimeout(timer);
    }
  }

  async #signature({ id, json }: Message): Promise<Record<string, string>> {
    if (!this.#secret) throw new Error(NO_SIGNING_SECRET);
    const { Webhook } = await import('standardwebhooks');
    const now = new Date();
    return {
      'Webhook-Id': id,
      'Webhook-Timestamp': String(Math.floor(now.getTime() / 1000)),
      'Webhook-Signature': new Webhook(this.#secret).sign(id, now, json),
    };
  }

  #open({ trusted, headers, ...message }: Message, signature: object, signal?: AbortSignal): ClientRequest {
    const url = new URL(message.url);
    // A host that is an address is never looked up.
    if (!trusted && this.#reach.rulesOut(url)) throw new Error(outOfReach(url));
    const scheme = url.protocol === 'https:' ? 'https' : 'http';
    return { http, https }[scheme].request(url, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', 'User-Agent': 'Holdfast', ...headers, ...signature },
      agent: this.#agents[trusted ? 'trusted' : 'checked'][scheme],
      lookup: trusted ? undefined : checkedLookup(this.#reach, url),
      signal,
    });
  }
}

/** The socket connects to the very addresses that were checked, so a name cannot change its meaning in between. */
const checkedLookup =
  (reach: Reach, url: URL): LookupFunction =>
  (hostname, options, done) =>
    lookup(hostname, { ...options, all: true }, (error, found = []) => {
      const permitted = found.filter(({ address }) => reach.permits(url, address));
      const [first] = permitted;
      if (!first) return done(error ?? new Error(outOfReach(url)), []);
      done(null, options.all ? permitted : first.address, first.family);
    });

function whenConnected(request: ClientRequest, then: () => void): void {
  request.once('socket', (socket) => {
    if (request.reusedSocket) then();
    else socket.once(request.protocol === 'https:' ? 'secureConnect' : 'connect', then);
  });
}

async function boundedBody(response: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_HTTP_REPLY_BYTES) break;
  }
  return Buffer.concat(chunks);
}

function explain(error: unknown, sent: boolean): string {
  if (sent) return `The connection broke before the answer was complete (${messageOf(error)}).`;
  // A host with several addresses fails once for each.
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
