// `npm run bench` runs every suite; `npm run bench -- recovery rounds` runs those named.
import { cpus, totalmem } from 'node:os';
import type { Suite } from './measure.ts';
import { commands } from './suites/commands.ts';
import { consolePages } from './suites/console.ts';
import { interfaces } from './suites/interfaces.ts';
import { longTask } from './suites/long-task.ts';
import { manyTasks, waitingTasks } from './suites/many-tasks.ts';
import { people } from './suites/people.ts';
import { recovery } from './suites/recovery.ts';
import { rounds, stockRounds } from './suites/rounds.ts';
import { start } from './suites/start.ts';
import { streams } from './suites/streams.ts';

const SUITES: Record<string, Suite> = {
  start,
  rounds,
  stock: stockRounds,
  recovery,
  people,
  commands,
  streams,
  'long-task': longTask,
  waiting: waitingTasks,
  stored: manyTasks,
  console: consolePages,
  interfaces,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES);
const unknown = chosen.find((name) => !SUITES[name]);
if (unknown) {
  console.error(`There is no suite "${unknown}". Choose from: ${Object.keys(SUITES).join(', ')}.`);
  process.exit(1);
}

console.log(`${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`);
for (const name of chosen) {
  console.log(`\n${name}`);
  await SUITES[name]((what, value, unit, atMost) => {
    const figure = `${value.toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`;
    const verdict = atMost === undefined ? '' : `${value <= atMost ? 'met' : 'MISSED'}: at most ${atMost}`;
    console.log(`  ${what.padEnd(68)} ${figure.padStart(14)}   ${verdict}`.trimEnd());
  });
}
