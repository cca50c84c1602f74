import { readFileSync } from 'node:fs';
import { codeOf } from '../domain/errors.ts';

/** A file's text, or undefined when there is no such file. */
export function readIfPresent(path: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    // `.env` is also a common name for a Python virtual environment.
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'EISDIR') return undefined;
    throw error;
  }
}
