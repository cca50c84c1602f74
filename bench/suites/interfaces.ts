// Every route, tool and command, on a small input and a large one, to show where the worst gap is.
import { randomBytes } from 'node:crypto';
import type { Holdfast } from '../../src/client/index.ts';
import type { Script } from '../../src/stack/scripted-model.ts';
import { userMachine } from '../../test/support/cli.ts';
import type { Stack } from '../../test/support/stack.ts';
import { call } from '../../test/support/tasks.ts';
import { completed, inLanes, median, type Report, type Suite, samples, timed, withStack } from '../measure.ts';

const SIZES = {
  small: { turns: 2, files: 10, chars: 2000, fileBytes: 10_000 },
  large: { turns: 200, files: 20_000, chars: 300_000, fileBytes: 200_000_000 },
};
type Size = (typeof SIZES)['small'];

const script: Script = ({ lastUser, results }) =>
  lastUser.startsWith('{') && results.length === 0 ? JSON.parse(lastUser) : 'Done.';

async function prepare(client: Holdfast, name: string, { turns, files }: Size) {
  const workspace = { name };
  const make = `seq ${files} | while read n; do echo "line $n of a source file" > src/file$n.txt; done`;
  const { id } = await completed(
    client,
    client.submit({ input: JSON.stringify(call('shell', { command: `mkdir src; ${make}` })), workspace }),
  );
  await inLanes(turns - 1, 1, () =>
    completed(client, client.send(id, JSON.stringify(call('read', { path: 'src/file1.txt' })))),
  );
  return { id, workspace };
}

async function measure(report: Report, stack: Stack, client: Holdfast, name: string, size: Size): Promise<void> {
  const { id, workspace } = await prepare(client, name, size);
  const text = 'some words\n'.repeat(size.chars / 11);
  const bytes = randomBytes(size.fileBytes);
  const user = userMachine(stack);
  const tool = (tool: string, args: object) => () =>
    completed(client, client.send(id, JSON.stringify(call(tool, args))));
  const get = (path: string) => () => stack.request('GET', path);

  const cases: Record<string, () => Promise<unknown>> = {
    'GET a task': () => client.get(id),
    'GET /turns': () => client.turns(id),
    'GET /turns?format=ui': get(`/v1/tasks/${id}/turns?format=ui`),
    'GET /history': () => client.history(id),
    'GET /journal': get(`/v1/tasks/${id}/journal`),
    'GET /events, to the snapshot': async () => {
      for await (const _ of client.events(id)) break;
    },
    'GET /diff': () => client.diff(id),
    'GET a folder': () => client.listFiles(name, 'src'),
    'PUT a file': () => client.writeFile(`${name}-files`, 'blob', bytes),
    'GET a file': async () => (await client.readFile(`${name}-files`, 'blob')).body.pipeTo(new WritableStream()),
    'GET /metrics': get('/metrics'),
    'GET /openapi.json': get('/openapi.json'),
    'a new task in this workspace, to its end': () => completed(client, client.submit({ input: 'Hello', workspace })),
    'a task with a long input, to its end': () => completed(client, client.submit({ input: text })),
    'a turn with list': tool('list', { glob: '**/*9.txt' }),
    'a turn with search': tool('search', { pattern: 'line 7 of' }),
    'a turn with write': tool('write', { path: 'out.txt', content: text.slice(0, 50_000) }),
    'a turn with edit': tool('edit', { path: 'out.txt', old_text: 'some', new_text: 'some some', replace_all: true }),
    'a turn with read': tool('read', { path: 'out.txt' }),
    'a turn with shell': tool('shell', { command: 'ls src' }),
    'holdfast run': () => user.run(['run', 'Hello']),
    'holdfast show': () => user.run(['show', id]),
    'holdfast diff': () => user.run(['diff', id]),
  };
  for (const [what, act] of Object.entries(cases))
    report(`${name}: ${what}`, median(await samples(3, () => timed(act))), 'ms');
  report(`${name}: rewind of every turn`, await timed(() => client.rewind(id)), 'ms');
  report(`${name}: delete`, await timed(() => client.delete(id)), 'ms');
  await user.remove();
}

export const interfaces: Suite = (report) =>
  withStack({ script }, async (stack, client) => {
    for (const [name, size] of Object.entries(SIZES)) await measure(report, stack, client, name, size);
  });
