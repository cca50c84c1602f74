import { createHash } from 'node:crypto';

const ALPHABET = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789';

/** Nine letters and digits, the one form that every provider accepts. The same seed gives the same id. */
export function portableCallId(seed: string | Uint8Array): string {
  const bytes = createHash('sha256').update(seed).digest().subarray(0, 9);
  return Array.from(bytes, (byte) => ALPHABET[byte % ALPHABET.length]).join('');
}
