import { Refusal } from './errors.ts';
import { MAX_JSON_DEPTH } from './limits.ts';

/** Looks no further down than `depth`, so hostile input cannot overflow the stack. */
export const nestsDeeper = (value: unknown, depth: number): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (depth === 0 || Object.values(value).some((inner) => nestsDeeper(inner, depth - 1)));

export function checkDepth(body: unknown): void {
  if (!nestsDeeper(body, MAX_JSON_DEPTH)) return;
  throw new Refusal(400, 'invalid_request', `The body nests more than ${MAX_JSON_DEPTH} levels deep. Flatten it.`);
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Undefined when the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
