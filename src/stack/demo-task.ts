// The task that `holdfast demo` interrupts, the script that plays its model, and what must be true of it afterwards.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Holdfast } from '../client/index.ts';
import type { Task, Turn } from '../domain/views.ts';
import type { Script } from './scripted-model.ts';

export const REQUEST = 'Migrate the database, and tell me how it went.';

const RUNS_FILE = 'runs.log';
const TABLES = ['users', 'orders', 'invoices', 'payments', 'refunds'];
const COMMAND = `echo ran >> ${RUNS_FILE}; for t in ${TABLES.join(' ')}; do echo "migrated $t"; sleep 0.5; done`;
const OUTPUT = TABLES.map((table) => `migrated ${table}`).join('\n');

export const FIRST_HALF = 'The migration went well. All five tables ';
const SECOND_HALF = 'were moved, from users to refunds, and none was touched twice.';
const WORD_PAUSE_MS = 60;

/** The answer stops halfway until `mayFinish`, so that even a slow machine has time to interrupt it. */
export function migrationScript(mayFinish: () => boolean): Script {
  async function* typed(text: string) {
    for (const word of text.split(/(?<= )/)) yield await sleep(WORD_PAUSE_MS, word);
  }
  async function* answer(finishes: boolean) {
    yield* typed(FIRST_HALF);
    if (!finishes) await new Promise(() => {});
    yield* typed(SECOND_HALF);
  }
  return ({ results }) =>
    results.length === 0 ? { calls: [{ name: 'shell', arguments: { command: COMMAND } }] } : answer(mayFinish());
}

export interface Finding {
  label: string;
  found: string;
  holds: boolean;
}

const times = (count: number): string => (count === 1 ? '1 time' : `${count} times`);

/** `watched` is what the event stream added up to. */
export async function examine(client: Holdfast, task: Task, watched: Turn[]): Promise<Finding[]> {
  const { data: turns } = await client.turns(task.id);
  const log = await client.readFile(task.workspace?.name ?? '', RUNS_FILE).then((file) => file.text());
  const runs = log.split('\n').length - 1;
  const parts = turns.flatMap((turn) => turn.parts);
  const output = parts.flatMap((part) => (part.type === 'tool' && part.output) || []).join('');
  const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('');
  const answers = text.split(FIRST_HALF).length - 1;
  const lines = output.match(/^migrated /gm)?.length ?? 0;
  const agree = isDeepStrictEqual(watched, turns);
  return [
    { label: 'The command ran', found: `${times(runs)} (lines in ${RUNS_FILE})`, holds: runs === 1 },
    { label: 'Its output', found: `${lines} of ${TABLES.length} lines`, holds: output.trim() === OUTPUT },
    { label: 'The answer appears', found: times(answers), holds: text === FIRST_HALF + SECOND_HALF },
    { label: 'A reload shows', found: agree ? 'the same as the live stream' : 'something else', holds: agree },
    {
      label: 'The task',
      found: `${task.phase} in ${turns.length} turn, after ${task.recoveries} recoveries`,
      holds: task.phase === 'COMPLETED' && turns.length === 1,
    },
  ];
}
