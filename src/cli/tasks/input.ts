import { fstatSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { HoldfastError, type Input } from '../../client/index.ts';
import { MAX_BODY_BYTES, MAX_IMAGE_BYTES } from '../../domain/limits.ts';
import { tell } from '../terminal/text.ts';

export interface InputFlags {
  image?: string[];
}

/** The words on the command line, then whatever is piped in, then the images. */
export async function readInput(words: string[], { image = [] }: InputFlags): Promise<Input> {
  const typed = words.filter((word) => word !== '-').join(' ');
  const stdin = fstatSync(0);
  const wantsStdin = words.includes('-') || stdin.isFIFO() || stdin.isFile() || (!typed && !process.stdin.isTTY);
  const message = [typed, wantsStdin ? await readStdin() : ''].filter((part) => part.trim()).join('\n\n');
  if (image.length === 0) {
    if (!message) throw new HoldfastError('invalid_request', 'Say what to do, as an argument or through a pipe.');
    return message;
  }
  const images = await Promise.all(image.map(readImage));
  return message ? [{ type: 'text', text: message }, ...images] : images;
}

export async function readStdin(): Promise<string> {
  const hint = setTimeout(() => tell('Reading standard input until it ends…'), 2000);
  return text(bounded(process.stdin)).finally(() => clearTimeout(hint));
}

async function* bounded(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > MAX_BODY_BYTES) throw tooLarge('Standard input', MAX_BODY_BYTES);
    yield chunk;
  }
}

async function readImage(path: string): Promise<{ type: 'image'; data: string }> {
  if ((await stat(path)).size > MAX_IMAGE_BYTES) throw tooLarge(path, MAX_IMAGE_BYTES);
  return { type: 'image', data: await readFile(path, 'base64') };
}

const tooLarge = (what: string, maxBytes: number) =>
  new HoldfastError('too_large', `${what} is larger than ${maxBytes / 2 ** 20} MB. Put it in the workspace as a file.`);
