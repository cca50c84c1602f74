// How the CLI finds a running `holdfast up`: the stack leaves its address and key in its private data folder, and a
// link to that file, named by its port, in the user's state folder.
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { HoldfastError } from '../domain/errors.ts';
import { badSetting, DEFAULT_DATA_DIR, DEFAULT_PORT, localUrl, readEnvFile } from './environment.ts';
import { readIfPresent } from './files.ts';

export interface ApiAccess {
  url: string;
  apiKey: string | undefined;
}

const noteIn = (dataDir: string): string => join(dataDir, 'api.json');
export const userState = (): string => join(process.env.XDG_STATE_HOME || join(homedir(), '.local/state'), 'holdfast');
const linkFor = (port: string): string => join(userState(), `api-${port}.json`);

function readNote(path: string): ApiAccess | undefined {
  const text = readIfPresent(path);
  return text ? JSON.parse(text) : undefined;
}

const sameServer = (a: string, b: string): boolean =>
  new URL(a).origin.replace('//localhost:', '//127.0.0.1:') ===
  new URL(b).origin.replace('//localhost:', '//127.0.0.1:');

/** A file in the current folder may have come with a cloned project, or from an agent that worked there. */
export function requireChosenByUser(url: string, what: string): void {
  const trusted = ['127.0.0.1', 'localhost', '[::1]', process.env.HOLDFAST_HOST];
  if (process.env.HOLDFAST_URL || trusted.includes(new URL(url).hostname)) return;
  const remedy = `If you trust it, run: export HOLDFAST_URL=${url}`;
  throw new HoldfastError('untrusted_url', `${what} to another machine only if your shell names it. ${remedy}`);
}

/** The API that the CLI talks to. A stored key is only ever offered to the stack that it belongs to. */
export function localApi(): ApiAccess {
  const variables = { ...readEnvFile(), ...process.env };
  const { HOLDFAST_URL, HOLDFAST_API_KEY, HOLDFAST_DATA, HOLDFAST_HOST, HOLDFAST_PORT } = variables;
  const here = readNote(noteIn(HOLDFAST_DATA || DEFAULT_DATA_DIR));
  const wanted =
    HOLDFAST_URL ||
    (!HOLDFAST_PORT && here?.url) ||
    localUrl(HOLDFAST_HOST || '127.0.0.1', HOLDFAST_PORT || DEFAULT_PORT);
  if (!/^https?:\/\//.test(wanted) || !URL.canParse(wanted)) {
    throw badSetting(`"${wanted}" is not an http or https URL. Check HOLDFAST_URL and HOLDFAST_PORT.`);
  }
  if (process.env.HOLDFAST_API_KEY) requireChosenByUser(wanted, 'The key in your environment is sent');
  const stack = [here, readNote(linkFor(new URL(wanted).port))].find((note) => note && sameServer(note.url, wanted));
  return { url: wanted.replace(/\/+$/, ''), apiKey: HOLDFAST_API_KEY || stack?.apiKey };
}

/** Lets `localApi` find this stack, until the function that is returned is called. */
export function announceApi(dataDir: string, access: ApiAccess): () => void {
  const note = noteIn(dataDir);
  const link = linkFor(new URL(access.url).port);
  writeFileSync(note, JSON.stringify(access), { mode: 0o600 });
  try {
    mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
    rmSync(link, { force: true });
    symlinkSync(note, link);
  } catch {
    // Without a writable home, the stack is still found from its own directory.
    return () => rmSync(note, { force: true });
  }
  return () => {
    for (const path of [note, link]) rmSync(path, { force: true });
  };
}
