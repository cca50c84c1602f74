// The openai client, sending over node:http. Node's fetch gives up after 300 s of silence whatever the
// model's idle timeout says, and it spends more CPU on each call and each token.
import { request as httpRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import { request as httpsRequest } from 'node:https';
import OpenAI, { APIError } from 'openai';
import type { ModelConfig } from '../domain/config.ts';
import { ModelError } from './errors.ts';
import type { RequestBody } from './wire.ts';

const MAX_ERROR_BODY_CHARS = 64_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A response whose body is left as a Node stream. */
class StreamedResponse extends Response {
  readonly stream: IncomingMessage;

  constructor(stream: IncomingMessage) {
    super();
    this.stream = stream;
  }
}

export class ProviderClient extends OpenAI {
  readonly #secrets: string[];

  constructor({ base_url, headers = {} }: ModelConfig, key: string | undefined) {
    const url = new URL(base_url);
    super({
      baseURL: url.origin + url.pathname,
      defaultQuery: Object.fromEntries(url.searchParams),
      // The client insists on a key, and would otherwise send OPENAI_API_KEY to whichever provider this is.
      apiKey: key ?? 'none',
      ...(url.hostname !== 'api.openai.com' && { organization: null, project: null }),
      maxRetries: 0,
      timeout: LONGEST_TIMER_MS,
      logLevel: 'off',
      fetch: fetchOverHttp,
    });
    // Given as an option, these would be joined by OPENAI_CUSTOM_HEADERS, whichever provider those are meant for.
    this._options.defaultHeaders = { ...(!key && { authorization: null }), ...headers };
    const credentials = Object.entries(headers).filter(([name]) => /key|auth|token|secret/i.test(name));
    this.#secrets = [key, ...credentials.map(([, value]) => value.split(' ').at(-1))].flatMap((secret) =>
      // Shorter ones are the placeholders that local servers take, and ordinary words as well.
      secret && secret.length >= 8 ? [secret] : [],
    );
  }

  async openStream(body: RequestBody, signal: AbortSignal): Promise<IncomingMessage> {
    const response = await this.post('/chat/completions', { body, signal }).asResponse();
    return (response as StreamedResponse).stream;
  }

  /** Some providers quote the key that they reject. */
  redact(text: string): string {
    return this.#secrets.reduce((redacted, secret) => redacted.replaceAll(secret, '[hidden]'), text);
  }

  /** Keeps the whole body. The client's own version drops all but `error`, which many providers do not have. */
  protected override makeStatusError(status: number, json: object, text: string | undefined, headers: Headers) {
    return new APIError(status, json ?? { message: text }, undefined, headers);
  }
}

const clients = new WeakMap<ModelConfig, { key?: string; client: ProviderClient }>();

export function clientFor(model: ModelConfig): ProviderClient {
  const key = keyOf(model);
  const cached = clients.get(model);
  if (cached && cached.key === key) return cached.client;
  const client = new ProviderClient(model, key);
  clients.set(model, { key, client });
  return client;
}

function keyOf({ alias, api_key_env }: ModelConfig): string | undefined {
  if (!api_key_env) return undefined;
  const key = process.env[api_key_env]?.trim();
  if (key && /^[ -~]+$/.test(key)) return key;
  const fault = key ? 'holds characters that no key has' : 'is not set on the worker';
  throw new ModelError('fatal', `Model "${alias}" takes its key from ${api_key_env}, which ${fault}.`);
}

async function fetchOverHttp(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const options = { method: init.method, headers: Object.fromEntries(init.headers as Headers) };
  const response = await send(String(url), { ...options, signal: init.signal ?? undefined }, String(init.body));
  const status = response.setEncoding('utf8').statusCode ?? 500;
  if (status < 300) return new StreamedResponse(response);

  let body = '';
  for await (const text of response) {
    body += text;
    if (body.length > MAX_ERROR_BODY_CHARS) break;
  }
  const headers = Object.entries(response.headers).map(([name, value]) => [name, String(value)]);
  return new Response(body || null, { status, headers });
}

function send(url: string, options: RequestOptions, body: string): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let answered = false;
    const request = (url.startsWith('https:') ? httpsRequest : httpRequest)(url, options, (response) => {
      answered = true;
      resolve(response);
    });
    request.on('error', (error: NodeJS.ErrnoException) => {
      // The server closed an idle connection just as it was taken from the pool.
      if (!answered && request.reusedSocket && error.code === 'ECONNRESET') resolve(send(url, options, body));
      else reject(error);
    });
    request.end(body);
  });
}
