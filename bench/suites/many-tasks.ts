import { setTimeout as sleep } from 'node:timers/promises';
import { userMachine } from '../../test/support/cli.ts';
import { query } from '../../test/support/shared-servers.ts';
import { call } from '../../test/support/tasks.ts';
import {
  completed,
  cpuOver,
  inLanes,
  livePids,
  median,
  memoryMb,
  type Suite,
  samples,
  timed,
  withStack,
} from '../measure.ts';

const WAITING = 10_000;
const STORED = 100_000;

export const waitingTasks: Suite = (report) =>
  withStack({ script: ({ results }) => (results.length > 0 ? 'Done.' : call('list')) }, async (stack, client) => {
    const ask = async () => client.wait((await client.submit({ input: 'Ask', permissions: { list: 'ask' } })).id);
    const oldest = await ask();
    const ms = await timed(() => inLanes(WAITING - 1, 20, ask));
    report(`bringing ${WAITING} tasks to an approval`, WAITING / (ms / 1000), 'tasks/s');
    // Temporal first works off the timers that all those activities left behind.
    await sleep(60_000);
    report('then idle, CPU over 60 s', await cpuOver(60, livePids(stack)), '% of a core', 2);
    report('then idle, memory', memoryMb(livePids(stack)), 'MB');
    const approve = () => completed(client, client.decide(oldest.id, oldest.decisions[0].id, { approve: true }));
    report('approving the oldest, to COMPLETED', await timed(approve), 'ms');
  });

/** One real task's row, copied: listing reads nothing else. */
const COPY_TASK = `
  insert into tasks (id, owner, labels, settings, state, phase, started_at, last_activity_at)
  select 'copy-' || n, 'owner-' || n % 1000, labels, settings, state, phase, started_at, last_activity_at
  from tasks, generate_series(1, ${STORED}) as n;
  analyze tasks`;

export const manyTasks: Suite = (report) =>
  withStack({}, async (stack, client) => {
    await completed(client, client.submit({ input: 'The original' }));
    await query(stack.databaseUrl, COPY_TASK);
    const user = userMachine(stack);
    const cases: [string, () => Promise<unknown>, number][] = [
      ['the newest', () => client.list(), 50],
      ['the active', () => client.list({ active: true }), 50],
      ['those that need a person', () => client.list({ phase: ['WAITING_APPROVAL', 'WAITING_USER'] }), 50],
      ["one owner's", () => client.as('owner-7').list(), 50],
      ['by metadata that none has', () => client.list({ metadata: { team: 'none' } }), 50],
      ['GET /v1/workers', () => client.workers(), 50],
      ['holdfast list', () => user.run(['list']), 300],
    ];
    for (const [what, list, target] of cases) {
      report(`${STORED} tasks stored: ${what}`, median(await samples(15, () => timed(list), 2)), 'ms', target);
    }
    await user.remove();
  });
