import type { Script } from '../../src/stack/scripted-model.ts';
import { call } from '../../test/support/tasks.ts';
import { completed, memoryMb, peakDuring, type Suite, timed, withStack } from '../measure.ts';

const script: Script = ({ lastUser, results }) => (results.length > 0 ? results[0].slice(-200) : JSON.parse(lastUser));

export const commands: Suite = (report) =>
  withStack({ script, workers: 1 }, async (stack, client) => {
    const run = (reply: object) =>
      completed(client, client.submit({ input: JSON.stringify(reply), workspace: { name: 'big' } }));
    const workerMb = () => memoryMb([stack.workers[0].pid]);

    async function measure(what: string, reply: object): Promise<void> {
      const before = workerMb();
      let ms = 0;
      const peak = await peakDuring(workerMb, async () => (ms = await timed(() => run(reply))));
      report(`${what}: the worker grows by`, peak - before, 'MB', 50);
      report('  and the task takes', ms / 1000, 's');
    }

    await run(
      call('shell', { command: 'yes "a line of a very long log, which goes on for a while" | head -c 2G > big.log' }),
    );
    await measure('600 MB of output', call('shell', { command: 'yes | head -c 600M' }));
    await measure('reading near the end of a 2 GB file', call('read', { path: 'big.log', offset: 40_000_000 }));
    await measure('searching a 2 GB file', call('search', { pattern: 'needle' }));
  });
