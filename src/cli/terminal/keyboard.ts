import { openSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { setTimeout } from 'node:timers/promises';
import { ReadStream } from 'node:tty';
import type { Ask } from './decisions.ts';

const TYPEAHEAD_MS = 100;

/** Whether a person is watching. Standard input may still be a pipe, which is why prompts read /dev/tty. */
export const canPrompt = (): boolean => Boolean(process.stderr.isTTY);

/** Lends `dialogue` the terminal's keyboard. Ctrl-C and Ctrl-D interrupt the process as Ctrl-C does elsewhere. */
export async function withKeyboard<T>(dialogue: (ask: Ask) => Promise<T>, signal?: AbortSignal): Promise<T> {
  const input = new ReadStream(openSync('/dev/tty', 'r'));
  const interrupt = () => process.kill(process.pid, 'SIGINT');
  // What was typed before the question appeared is no answer to it.
  input.setRawMode(true).resume();
  await setTimeout(TYPEAHEAD_MS);
  const lines = createInterface({ input, output: process.stderr }).on('close', interrupt);
  try {
    return await dialogue((prompt) => lines.question(prompt, { signal }));
  } finally {
    lines.off('close', interrupt).close();
    input.destroy();
  }
}
