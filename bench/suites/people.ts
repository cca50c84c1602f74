import { EventEmitter, once } from 'node:events';
import type { Script } from '../../src/stack/scripted-model.ts';
import { call, holding, partWhere } from '../../test/support/tasks.ts';
import { completed, median, type Suite, samples, timed, withStack } from '../measure.ts';

export const people: Suite = async (report) => {
  const provider = new EventEmitter();
  const script: Script = ({ lastUser, results }) => {
    if (lastUser === 'stream') return holding('On and on');
    if (lastUser === 'command') return call('shell', { command: 'echo started; sleep 600' });
    if (lastUser === 'ask' && results.length === 0) return call('list');
    provider.emit('request');
    return 'Done.';
  };

  await withStack({ script }, async (_, client) => {
    async function underWay(input: string): Promise<string> {
      const { id } = await client.submit({ input });
      await partWhere(client, id, ({ text, output }) => text ?? output);
      return id;
    }

    const cancel = (input: string) => async () => {
      const id = await underWay(input);
      return timed(() => Promise.all([client.cancel(id), client.wait(id)]));
    };

    async function untilNextRequest(id: string, act: () => Promise<unknown>): Promise<number> {
      const ms = await timed(() => Promise.all([once(provider, 'request'), act()]));
      await completed(client, { id });
      return ms;
    }

    async function steer(): Promise<number> {
      const id = await underWay('stream');
      return untilNextRequest(id, () => client.steer(id, 'enough'));
    }

    async function approve(): Promise<number> {
      const { id } = await client.submit({ input: 'ask', permissions: { list: 'ask' } });
      const [decision] = (await client.wait(id)).decisions;
      return untilNextRequest(id, () => client.decide(id, decision.id, { approve: true }));
    }

    for (const [what, take] of Object.entries({
      'cancel of a stream to CANCELLED': cancel('stream'),
      'cancel of a command to CANCELLED': cancel('command'),
      'steer to the next model request': steer,
      'approval, through the tool, to the next model request': approve,
    })) {
      report(`${what}, median of 30`, median(await samples(30, take, 5)), 'ms', 100);
    }
  });
};
