// Shows that the checker can fail: a scratch copy of the build loses one safeguard, and a soak must notice.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { assets } from '../../src/runtime/assets.ts';
import { makeScratch, removeScratch } from '../support/scratch.ts';
import { prepareMachine } from '../support/servers.ts';
import type { Weather } from './faults.ts';
import { soak } from './soak.ts';
import type { TrialOptions } from './trial.ts';

interface Mutation {
  /** Pieces of the built code, each with what replaces it. */
  edits: [string, string][];
  /** The faults that the safeguard is there for. */
  weather: Weather;
  /** The violation that its loss must cause. */
  expecting: RegExp;
}

export const MUTATIONS: Record<string, Mutation> = {
  // An append no longer depends on the version that its writer read.
  fence: {
    edits: [
      ['where key = $1 and version = $2 returning key, id, seq', 'where key = $1 and $2 >= 0 returning key, id, seq'],
    ],
    weather: { worker: { peaceMs: 12_000, faults: { 'long SIGSTOP': 1 } } },
    expecting: /^journal: .* is there twice/,
  },
  // A second supervisor runs the command although the first has started it, or even finished it.
  'job claim': {
    edits: [
      ['if (!ended && !supervisor)', 'if (!supervisor && (!ended || spawned === 0))'],
      ['hasStarted(job) ? void 0 : command', 'command'],
      ['exit if -e "$job/exit";\nif (-e "$job/started")', 'if (0)'],
    ],
    weather: { worker: { peaceMs: 4000, faults: { SIGKILL: 1 } } },
    expecting: /^effect: .* twice/,
  },
};

/** A run ends at the violation, long before this. */
const MAX_FAULTS = 40;

/** The violation that gave the mutant away, if there was one. */
export async function catchMutant({ edits, weather, expecting }: Mutation, options: TrialOptions & { seed: number }) {
  await prepareMachine();
  const folder = makeScratch('mutant');
  try {
    const dist = copyBuild(folder);
    for (const [original, replacement] of edits) replaceOnce(dist, original, replacement);
    const workerProgram = join(dist, 'worker.js');
    const { violations } = await soak({ ...options, faults: MAX_FAULTS, weather, expecting, workerProgram });
    return violations.find((violation) => expecting.test(violation));
  } finally {
    await removeScratch(folder);
  }
}

/** Old chunks stay in dist/, so only those that the worker imports are searched. */
function modulesFrom(file: string, found = new Set<string>()) {
  if (found.has(file)) return found;
  found.add(file);
  for (const [, path] of readFileSync(file, 'utf8').matchAll(/(?:from |import ?\(?)"(\.[^"]+\.js)"/g)) {
    modulesFrom(join(dirname(file), path), found);
  }
  return found;
}

function copyBuild(folder: string) {
  const root = dirname(assets.manifest);
  for (const name of ['package.json', 'dist']) cpSync(join(root, name), join(folder, name), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  return join(folder, 'dist');
}

function replaceOnce(dist: string, original: string, replacement: string) {
  let places = 0;
  for (const file of modulesFrom(join(dist, 'worker.js'))) {
    const pieces = readFileSync(file, 'utf8').split(original);
    places += pieces.length - 1;
    writeFileSync(file, pieces.join(replacement));
  }
  if (places !== 1) throw new Error(`The mutation no longer applies: the build has ${places} places with: ${original}`);
}
