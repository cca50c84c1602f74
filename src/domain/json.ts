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
