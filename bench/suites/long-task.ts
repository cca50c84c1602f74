import type { Script } from '../../src/stack/scripted-model.ts';
import { query } from '../../test/support/shared-servers.ts';
import { call } from '../../test/support/tasks.ts';
import { completed, median, memoryMb, type Suite, TWO_KB, timed, withStack } from '../measure.ts';

const ROUNDS = 5000;

export const longTask: Suite = async (report) => {
  /** Each round's time, in stretches from one compaction to the next: equal places in two stretches have equal context. */
  const stretches: number[][] = [[]];
  let rounds = 0;
  let onRound = async () => {};
  const script: Script = async ({ summarising, lastUser, results }) => {
    if (lastUser === 'warm up') return results.length < 100 ? call('read', { path: 'notes.txt' }) : 'Done.';
    if (summarising) return stretches.push([]) && 'The agent has been reading notes.txt.';
    stretches.at(-1).push(performance.now());
    if (++rounds % 1000 === 0) await onRound();
    return rounds < ROUNDS ? call('read', { path: 'notes.txt' }) : 'Done.';
  };

  await withStack({ script, workers: 1 }, async (stack, client) => {
    const marks: { storedMb: number; workerMb: number }[] = [];
    onRound = async () => {
      const [{ bytes }] = await query(
        stack.databaseUrl,
        `select pg_total_relation_size('events') + pg_total_relation_size('tasks') as bytes`,
      );
      marks.push({ storedMb: bytes / 2 ** 20, workerMb: memoryMb([stack.workers[0].pid]) });
    };
    await client.writeFile('notes', 'notes.txt', TWO_KB);
    const run = (input: string) =>
      completed(
        client,
        client.submit({ id: input.replace(' ', '-'), input, workspace: { name: 'notes' }, limits: { rounds: ROUNDS } }),
      );
    await run('warm up');
    report(`${ROUNDS} rounds with 2 KB results`, (await timed(() => run('long'))) / 1000, 's');

    // The first stretch starts from an empty context and the last is cut short, so their neighbours are compared.
    const lastHundred = (times: number[]) => (times.at(-1) - times.at(-101)) / 100;
    const [early, late] = [stretches[1], stretches.at(-2)].map(lastHundred);
    report('a round among 100 early ones, with the context near full', early, 'ms');
    report('100 late ones at the same context, against those', late / early, 'times', 1.5);
    report(
      'stored in Postgres for each 1,000 rounds, median',
      median(marks.slice(1).map(({ storedMb }, i) => storedMb - marks[i].storedMb)),
      'MB',
    );
    report('  the last 1,000', marks.at(-1).storedMb - marks.at(-2).storedMb, 'MB');
    report('worker memory at round 1,000', marks[0].workerMb, 'MB');
    report(`  at round ${ROUNDS}`, marks.at(-1).workerMb, 'MB');
    report('GET /turns of this task', await timed(() => client.turns('long')), 'ms');
    report('GET /history, the first time', await timed(() => client.history('long')), 'ms');
    report('  again', await timed(() => client.history('long')), 'ms');
  });
};
