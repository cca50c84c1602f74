import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import type { Holdfast } from '../../src/client/index.ts';
import type { Script } from '../../src/stack/scripted-model.ts';
import type { StackOptions } from '../../test/support/stack.ts';
import { completed, inLanes, median, type Report, type Suite, samples, TWO_KB, timed, withStack } from '../measure.ts';

/** The request is the plan: which call to make, and how many times. */
const script: Script = ({ lastUser, results }) => {
  const { call, count } = JSON.parse(lastUser);
  if (results.at(-1)?.startsWith('[')) throw new Error(results.at(-1));
  return results.length < count ? { calls: [call] } : 'Done.';
};

const READ = { name: 'read', arguments: { path: 'notes.txt' } };
const MCP_SERVER = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-everything/dist/index.js'));

const submit = (client: Holdfast, call: object, count: number) =>
  client.submit({ input: JSON.stringify({ call, count }), workspace: { name: 'notes' } });

const msPerRound = async (client: Holdfast, call: object, count: number): Promise<number> =>
  median(await samples(3, () => timed(() => completed(client, submit(client, call, count))), 1)) / count;

async function msToFirstToken(client: Holdfast): Promise<number> {
  const began = performance.now();
  const { id } = await client.submit({ input: JSON.stringify({ count: 0 }) });
  for await (const event of client.events(id)) {
    if (event.type === 'snapshot' ? event.turns[0]?.parts.length : 'text' in event) break;
  }
  const ms = performance.now() - began;
  await completed(client, { id });
  return ms;
}

async function measure(report: Report, options: StackOptions, count: number): Promise<void> {
  const target = (ms: number) => (options.stockTemporal ? undefined : ms);
  const endpoint = createServer((request, response) => request.resume().on('end', () => response.end(TWO_KB)));
  await once(endpoint.listen(0, '127.0.0.1'), 'listening');
  const config = {
    tools: [
      {
        name: 'fetch',
        description: '',
        parameters: { type: 'object' },
        url: `http://127.0.0.1:${endpoint.address().port}`,
      },
    ],
    mcp_servers: { demo: { command: process.execPath, args: [MCP_SERVER], read_only: true } },
  };
  await withStack({ ...options, script, config }, async (_, client) => {
    await client.writeFile('notes', 'notes.txt', TWO_KB);
    const read = await msPerRound(client, READ, count);
    report(`a round with a 2 KB read, over ${count} rounds`, read, 'ms', target(30));
    const shell = await msPerRound(client, { name: 'shell', arguments: { command: 'cat notes.txt' } }, count);
    report('a round with a sandboxed command', shell, 'ms');
    report('  more than with a read', shell - read, 'ms', target(15));
    report(
      'a round with an HTTP tool, more than with a read',
      (await msPerRound(client, { name: 'fetch' }, count)) - read,
      'ms',
      target(10),
    );
    const echo = { name: 'mcp__demo__echo', arguments: { message: TWO_KB.slice(0, 1024) } };
    report(
      'a round with an MCP tool, more than with a read',
      (await msPerRound(client, echo, count)) - read,
      'ms',
      target(10),
    );
    report(
      'submit to first token, median of 50',
      median(await samples(50, () => msToFirstToken(client), 20)),
      'ms',
      target(60),
    );
    const allMs = await timed(() => inLanes(50, 50, () => completed(client, submit(client, READ, 20))));
    report('50 tasks of 20 rounds at once', (50 * 20) / (allMs / 1000), 'rounds/s');
  }).finally(() => endpoint.close());
}

export const rounds: Suite = (report) => measure(report, {}, 100);
export const stockRounds: Suite = (report) => measure(report, { stockTemporal: true }, 20);
