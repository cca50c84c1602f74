import { newId } from '../domain/ids.ts';
import { ApiError, ConnectionError, isTransient } from './errors.ts';

export interface HoldfastOptions {
  /** Where the API is, such as `http://127.0.0.1:7700`. */
  url: string;
  apiKey: string;
  /** Scopes every call to this owner's tasks and workspaces. */
  owner?: string;
  /** How long a call keeps trying while the API is away. Default 30 s; 0 tries once. */
  retryForMs?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  /** Made up when absent. Give your own to repeat a call safely after your own process restarts. */
  idempotencyKey?: string;
}

export interface Call extends CallOptions {
  method?: 'GET' | 'POST' | 'PUT' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: RequestInit['body'];
}

/** Authenticated HTTP calls that ride out a restart of the API. */
export class Transport {
  readonly #url: string;
  readonly #headers: Headers;
  readonly #retryForMs: number;

  constructor({ url, apiKey, owner, retryForMs = 30_000 }: HoldfastOptions) {
    this.#url = new URL(url).href.replace(/\/+$/, '');
    this.#headers = new Headers({ Authorization: `Bearer ${apiKey}` });
    if (owner !== undefined) this.#headers.set('Holdfast-Owner', checkedOwner(owner));
    this.#retryForMs = retryForMs;
  }

  json<T>(call: Call): Promise<T> {
    return this.read(call, async (response) => JSON.parse(await response.text()));
  }

  post<T>(path: string, body: object, { idempotencyKey = newId('key'), signal }: WriteOptions = {}): Promise<T> {
    const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': idempotencyKey };
    return this.json({ method: 'POST', path, headers, body: JSON.stringify(body), signal });
  }

  /** Reading the body is part of the attempt, since a connection can also break after the headers. */
  read<T>(call: Call, consume: (response: Response) => Promise<T>): Promise<T> {
    return this.retrying(async () => this.overNetwork(consume(await this.once(call)), call.signal), call.signal);
  }

  async retrying<T>(attempt: (failures: number) => Promise<T>, signal?: AbortSignal): Promise<T> {
    let deadline: number | undefined;
    for (let failures = 0; ; failures++) {
      try {
        return await attempt(failures);
      } catch (error) {
        deadline ??= Date.now() + this.#retryForMs;
        if (!isTransient(error) || Date.now() >= deadline) throw error;
        await backOff(failures, signal);
      }
    }
  }

  async once({ method = 'GET', path, query = {}, headers = {}, body, signal }: Call): Promise<Response> {
    const url = new URL(this.#url + path);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
    const allHeaders = new Headers(this.#headers);
    for (const [name, value] of Object.entries(headers)) allHeaders.set(name, value);
    const response = await this.overNetwork(fetch(url, { method, headers: allHeaders, body, signal }), signal);
    if (!response.ok) throw await ApiError.from(response);
    return response;
  }

  async overNetwork<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await work;
    } catch (error) {
      signal?.throwIfAborted();
      throw this.unreachable(error);
    }
  }

  unreachable(cause: unknown): ConnectionError {
    return new ConnectionError(this.#url, cause);
  }
}

/** A header would trim spaces away, and so make two owners one. */
function checkedOwner(owner: string): string {
  if (/^[ -~\xa0-\xff]+$/.test(owner) && owner === owner.trim()) return owner;
  const rule = 'An owner is Latin-1 text with no space at either end. Use an id, or percent-encode the name.';
  throw new ApiError(400, 'invalid_owner', rule);
}

/** Waits 50 ms at first and at most a second, spread out so that clients do not all return at once. */
export function backOff(failures: number, signal?: AbortSignal): Promise<void> {
  const delayMs = Math.min(1000, 50 * 2 ** failures) * (0.5 + Math.random() / 2);
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, delayMs);
    signal?.addEventListener('abort', wake);
  });
}
