import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream';
import { createParser } from 'eventsource-parser';
import { isObject, parseJson } from '../domain/json.ts';
import { ModelError } from './errors.ts';
import type { Chunk } from './wire.ts';

const MAX_STREAM_CHARS = 256_000_000;
const MAX_EVENT_CHARS = 16_000_000;
/** How long a server gets to end its response after [DONE], so that the connection can be used again. */
const LINGER_MS = 1000;

/**
 * Passes on each chunk of a response, and tells whether the provider marked the end. The openai client's reader
 * will not do here: it hides whether [DONE] came, and skips errors that are not framed as data.
 */
export function readChunks(response: IncomingMessage, onChunk: (chunk: Chunk) => void): Promise<boolean> {
  const reader = new ChunkReader(onChunk);
  return new Promise((resolve, reject) => {
    const guarded = (read: () => void) => {
      try {
        read();
      } catch (error) {
        response.destroy();
        reject(error);
      }
    };
    response.on('data', function onData(text: string) {
      guarded(() => reader.feed(text));
      if (!reader.done) return;
      response.off('data', onData);
      const linger = setTimeout(() => response.destroy(), LINGER_MS).unref();
      response.once('close', () => clearTimeout(linger));
      resolve(true);
    });
    finished(response, (error) => {
      if (error) return reject(error);
      guarded(() => reader.end());
      resolve(reader.done);
    });
  });
}

class ChunkReader {
  done = false;
  readonly #onChunk: (chunk: Chunk) => void;
  #chars = 0;
  #charsSinceEvent = 0;
  /** Lines that are not SSE: a reply that was not streamed, an error, or a web page. */
  #unframed = '';
  readonly #parser = createParser({
    onEvent: ({ event, data }) => this.#readEvent(event, data.trim()),
    onError: ({ field, value, line }) => {
      if (field === 'error') this.#readEvent('error', value ?? '');
      else this.#unframed += `${line}\n`;
    },
  });

  constructor(onChunk: (chunk: Chunk) => void) {
    this.#onChunk = onChunk;
  }

  feed(text: string): void {
    this.#chars += text.length;
    this.#charsSinceEvent += text.length;
    if (this.#chars > MAX_STREAM_CHARS || this.#charsSinceEvent > MAX_EVENT_CHARS) {
      throw new ModelError('fatal', 'sent far more than any reply holds, and was stopped');
    }
    this.#parser.feed(text);
  }

  end(): void {
    this.#parser.feed('\n\n');
    if (this.done || !this.#unframed.trim()) return;
    const [body] = [parseJson(this.#unframed)].flat();
    if (isObject(body)) {
      this.#onChunk(body.choices ? body : { error: body });
      this.done = true;
    } else if (this.#charsSinceEvent === this.#chars && this.#unframed.trimStart().startsWith('<')) {
      throw new ModelError('fatal', 'answered with a web page. Check its base_url, which usually ends in /v1');
    }
  }

  #readEvent(event: string | undefined, data: string): void {
    this.#charsSinceEvent = 0;
    if (this.done || !data || event === 'ping') return;
    if (data === '[DONE]') {
      this.done = true;
      return;
    }
    const chunk = parseJson(data);
    if (event === 'error') this.#onChunk({ error: chunk ?? data });
    else if (isObject(chunk)) this.#onChunk(chunk);
    else if (chunk === undefined) throw new ModelError('transient', `sent a broken chunk: ${data}`);
  }
}
