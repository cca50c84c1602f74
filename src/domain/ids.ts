const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

/** 80 random bits, safe in a URL, a file name and a workflow id. */
export function newId(prefix: string): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return `${prefix}_${Array.from(bytes, (byte) => ALPHABET[byte % ALPHABET.length]).join('')}`;
}
