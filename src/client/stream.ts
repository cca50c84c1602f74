import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { type ApiError, type ConnectionError, isTransient } from './errors.ts';
import { backOff, type Call, type Transport } from './transport.ts';

export type ConnectionState = { connected: true } | { connected: false; error: ApiError | ConnectionError };

export interface StreamOptions {
  /** Aborting ends the iteration without an error. */
  signal?: AbortSignal;
  /** Called when the stream opens, and when it is lost and being reopened. */
  onConnection?(state: ConnectionState): void;
  /** A connection that is silent for this long is replaced. The API sends a sign of life every 15 s. */
  silenceMs?: number;
}

/** Server-sent events, reopened for as long as it takes. `call` is asked anew for each connection. */
export async function* stream(
  transport: Transport,
  call: () => Call,
  { signal, onConnection, silenceMs = 40_000 }: StreamOptions,
): AsyncGenerator<EventSourceMessage> {
  let connected: boolean | undefined;
  const report = (state: ConnectionState) => {
    if (state.connected !== connected) onConnection?.(state);
    connected = state.connected;
  };

  for (let failures = 0; !signal?.aborted; failures++) {
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    // Timed only while waiting for the network, so that a slow consumer is not taken for a dead socket.
    const unlessSilent = async <T>(work: Promise<T>): Promise<T> => {
      const timer = setTimeout(() => connection.abort(new Error(`silent for ${silenceMs} ms`)), silenceMs);
      return work.finally(() => clearTimeout(timer));
    };
    signal?.addEventListener('abort', hangUp);
    try {
      const response = await unlessSilent(transport.once({ ...call(), signal: connection.signal }));
      const reader = (response.body ?? new Blob([]).stream()).pipeThrough(new TextDecoderStream()).getReader();
      const messages: EventSourceMessage[] = [];
      const parser = createParser({ onEvent: (message) => messages.push(message) });
      report({ connected: true });
      while (true) {
        const { done, value } = await unlessSilent(transport.overNetwork(reader.read()));
        if (done) throw transport.unreachable(new Error('the stream was closed'));
        failures = 0;
        parser.feed(value);
        for (const message of messages.splice(0)) {
          if (signal?.aborted) return;
          yield message;
        }
      }
    } catch (thrown) {
      if (signal?.aborted) return;
      const error = connection.signal.aborted ? transport.unreachable(connection.signal.reason) : thrown;
      if (!isTransient(error)) throw error;
      report({ connected: false, error });
    } finally {
      signal?.removeEventListener('abort', hangUp);
      hangUp();
    }
    await backOff(failures, signal);
  }
}
