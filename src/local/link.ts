import { ApiError, isTransient } from '../client/errors.ts';
import { backOff, type HoldfastOptions, Transport } from '../client/transport.ts';
import { newId } from '../domain/ids.ts';
import { POLL_MS } from '../domain/relay.ts';

const ANSWER_WITHIN_MS = POLL_MS + 4000;
/** A large report gets more time, at the pace of a poor connection. */
const CHARS_PER_MS = 20;

/** One process's line to the API, for one local workspace. Everything sent over it is safe to send twice. */
export class Link {
  readonly #client = newId('client');
  readonly #transport: Transport;
  readonly #path: string;

  constructor(api: HoldfastOptions, workspace: string) {
    this.#transport = new Transport(api);
    this.#path = `/v1/workspaces/${encodeURIComponent(workspace)}/relay`;
  }

  async once<T>(route: string, message: object, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    const body = JSON.stringify({ client: this.#client, ...message });
    const attempt = new AbortController();
    const giveUp = () => attempt.abort(signal?.reason ?? this.#transport.unreachable(new Error('no answer')));
    const timer = setTimeout(giveUp, ANSWER_WITHIN_MS + body.length / CHARS_PER_MS);
    signal?.addEventListener('abort', giveUp);
    try {
      const headers = { 'Content-Type': 'application/json' };
      const call = { method: 'POST', path: `${this.#path}/${route}`, headers, body, signal: attempt.signal } as const;
      const response = await this.#transport.once(call);
      return (await this.#transport.overNetwork(response.json(), attempt.signal)) as T;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', giveUp);
    }
  }

  /** Keeps trying for as long as any other call to the API would. */
  retrying<T>(attempt: () => Promise<T>): Promise<T> {
    return this.#transport.retrying(attempt);
  }

  /** Keeps trying until the API answers or refuses. */
  async deliver<T>(route: string, message: object, signal: AbortSignal): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await this.once(route, message, signal);
      } catch (error) {
        if (!isOutage(error)) throw error;
        await backOff(failures, signal);
      }
    }
  }
}

export const isOutage = (error: unknown): boolean =>
  (error instanceof ApiError && error.status >= 500) || isTransient(error);
