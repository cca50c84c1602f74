// Sizes in tokens, without a tokenizer: every model has its own. Counting bytes keeps the estimate
// fair for scripts other than Latin, and the provider's count corrects it from the second round on.
import type { ImageRef } from '../domain/views.ts';

const BYTES_PER_TOKEN = 3.5;
const PIXELS_PER_TOKEN = 750;
const MAX_IMAGE_TOKENS = 1600;

export const tokensIn = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

export const tokensInImage = ({ width, height }: ImageRef): number =>
  Math.min(MAX_IMAGE_TOKENS, 100 + Math.ceil((width * height) / PIXELS_PER_TOKEN));

export const sumTokens = (items: { tokens: number }[]): number => items.reduce((sum, { tokens }) => sum + tokens, 0);

const bytesFor = (tokens: number): number => Math.max(4, Math.floor(tokens * BYTES_PER_TOKEN));

/** As many whole characters from the start as fit, and at least one. */
export function headOf(text: string, tokens: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytesFor(tokens))).read);
}

function tailOf(text: string, tokens: number): string {
  const bytes = bytesFor(tokens);
  const tail = Buffer.from(text.slice(-bytes)).subarray(-bytes).toString();
  return tail.replace(/^\ufffd+/, '');
}

/** Keeps the start and the end of a text that is too long, and says so in between. */
export function clip(text: string, tokens: number, note = 'part left out'): string {
  if (tokensIn(text) <= tokens) return text;
  const gap = `\n[… ${note} …]\n`;
  const left = tokens - tokensIn(gap);
  return headOf(text, left * 0.6) + gap + tailOf(text, left * 0.4);
}
