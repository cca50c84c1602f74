// The command line of the chaos runs. docs/chaos.md describes them.
import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../../src/domain/errors.ts';
import { runKillPoints, TARGET_MS } from './kill-points.ts';
import { catchMutant, MUTATIONS } from './mutations.ts';
import { soak } from './soak.ts';

const MAX_FAULTS = 100_000;

const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => interrupted.abort(new Error('Interrupted; everything has been stopped and removed.')));
}
const print = console.log;
const options = { signal: interrupted.signal, print };

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
};
const seedNumber = wholeNumber(0, 2 ** 32);

function conclude(violations: string[]) {
  print(violations.length > 0 ? `FAILED with ${violations.length} violations:` : 'No violation.');
  for (const violation of violations) print(`  ${violation}`);
  if (violations.length > 0) process.exitCode = 1;
}

async function runSoak({ seed, faults }) {
  print(`Seed ${seed}, ${faults} faults`);
  const { violations, struck, work, seconds } = await soak({ ...options, seed, faults });
  const table = {};
  for (const { role, fault, tasks } of struck) {
    table[role] ??= { SIGKILL: 0, SIGTERM: 0, SIGSTOP: 0, 'long SIGSTOP': 0, 'tasks at work when hit': 0 };
    table[role][fault]++;
    table[role]['tasks at work when hit'] += tasks;
  }
  print(`\nSeed ${seed}: ${struck.length} faults in ${seconds} s`);
  console.table(table);
  for (const [what, count] of Object.entries(work)) print(`${String(count).padStart(8)} ${what}`);
  conclude(violations);
}

async function killAtEveryCommit() {
  print('From each kill to progress:');
  const { points, worstMs, violations } = await runKillPoints(options);
  const verdict = worstMs <= TARGET_MS ? 'within' : 'OVER';
  print(`${points.length} kill points; the worst took ${worstMs} ms, ${verdict} the target of ${TARGET_MS} ms.`);
  conclude(violations);
}

async function breakSafeguards({ seed }) {
  for (const [name, mutation] of Object.entries(MUTATIONS)) {
    print(`Breaking the ${name}`);
    const violation = await catchMutant(mutation, { signal: interrupted.signal, seed });
    print(violation ? `  Caught: ${violation}` : `  FAILED: no violation matched ${mutation.expecting}`);
    if (!violation) process.exitCode = 1;
  }
}

const program = new Command('chaos');
program
  .command('soak')
  .description('run many tasks under random faults')
  .option('--seed <N>', 'decides the tasks and the faults', seedNumber, randomInt(1_000_000))
  .option('--faults <N>', 'how many to inject', wholeNumber(1, MAX_FAULTS), 100)
  .action(runSoak);
program
  .command('kill-points')
  .description('kill the worker just before and just after every commit of a task')
  .action(killAtEveryCommit);
program
  .command('mutations')
  .description('break the fence and the job claim in turn, and expect the checker to notice')
  .option('--seed <N>', 'decides the tasks and the faults', seedNumber, 1)
  .action(breakSafeguards);

await program.parseAsync().catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
