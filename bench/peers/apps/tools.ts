// What the peers' tools do. Holdfast has the same three: `read`, `shell` and an HTTP tool.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';

export const tools = {
  read: ({ path }) => readFile(path, 'utf8'),
  // Given a socket as its input, as here, bash would first run the user's .bashrc.
  shell: async ({ command }) => (await promisify(execFile)('bash', ['--norc', '-c', command])).stdout,
  lookup: async () => (await fetch(process.env.LOOKUP_URL, { method: 'POST', body: '{}' })).text(),
};
