import { ApiError, Holdfast } from '../client/index.ts';
import { Store, setting } from './store.ts';

export const apiKey = setting('key');
/** Recorded as `by` with each decision. */
export const signature = setting('name');
export const theme = setting('theme');

/** Why the sign-in form is back. */
export const signedOutBecause = new Store('');

export function connect(options: { apiKey?: string; retryForMs?: number } = {}): Holdfast {
  return new Holdfast({ url: new URL('.', location.href).href, apiKey: apiKey.value, ...options });
}

/** Takes the key of a `#key=` link, and leaves no trace of it in the address bar or the tab's history. */
export function adoptLinkedKey(): void {
  const key = /^#key=(.+)$/.exec(location.hash)?.[1];
  if (!key) return;
  location.replace('#/');
  // A "+" in a key is itself, not a space.
  apiKey.set(new URLSearchParams(`key=${key.replaceAll('+', '%2B')}`).get('key') ?? '');
}

export function signOutIfRefused(error: unknown): void {
  if (!(error instanceof ApiError && error.status === 401)) return;
  signedOutBecause.set('Holdfast did not accept this key. Check it against HOLDFAST_API_KEY.');
  apiKey.set('');
}
