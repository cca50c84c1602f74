// `npm run bench:peers` gives Holdfast and each of its peers the same work, one after another. See `--help`.
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, program } from 'commander';
import wrap from 'wrap-ansi';
import { messageOf } from '../../src/domain/errors.ts';
import { prepareMachine } from '../../test/support/servers.ts';
import { svgChart } from './chart.ts';
import type { Contender } from './contender.ts';
import { inPackage } from './contenders/app.ts';
import { holdfast, stockHoldfast } from './contenders/holdfast.ts';
import { dbos, langgraph } from './contenders/libraries.ts';
import { restate } from './contenders/restate.ts';
import { stockTemporal, temporal } from './contenders/temporal.ts';
import { FULL, METHOD, measuresOf, QUICK, warmUp } from './measures.ts';
import type { Comparison } from './results.ts';
import { textReport } from './text-report.ts';
import { script, startLookupEndpoint, writeFiles } from './work.ts';

const STEP_PATIENCE_MS = 120_000;
const START_GRACE_MS = 10_000;
const CONTENDERS = {
  holdfast,
  temporal,
  langgraph,
  dbos,
  restate,
  'holdfast-stock': stockHoldfast,
  'temporal-stock': stockTemporal,
};

const NAMES = [...Object.keys(CONTENDERS), ...Object.keys(measuresOf(FULL))];
program
  .name('npm run bench:peers --')
  .description('With no measure named, the stock servers are measured for "round" only.')
  .addArgument(new Argument('[names...]', 'systems and measures; all of a kind if none is named').choices(NAMES))
  .option('--chart <file>', 'also write the chart as SVG')
  .option('--quick', 'tiny sizes, to check that everything runs')
  .parse();
const { chart, quick } = program.opts();
const sizes = quick ? QUICK : FULL;

function chosenFrom<T>(all: Record<string, T>): [string, T][] {
  const named = Object.entries(all).filter(([name]) => program.args.includes(name));
  return named.length > 0 ? named : Object.entries(all);
}

const contenders = chosenFrom(CONTENDERS).map(([, contender]) => contender);
const comparisons: Comparison[] = chosenFrom(measuresOf(sizes)).map(([name, measure]) => ({ name, measure, rows: [] }));

const interrupted = new Promise<never>((_, reject) => {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(new Error(`Stopped by ${signal}`)));
  process.on('uncaughtException', reject);
});
let stopping = false;
interrupted.catch((error) => {
  stopping = true;
  console.error(messageOf(error));
});

/** A step that fails is reported, and costs the run its exit code. */
async function attempt<T>(what: string, work: () => Promise<T>): Promise<T | undefined> {
  if (stopping) return undefined;
  const began = performance.now();
  const tooLong = sleep(STEP_PATIENCE_MS).then(() => Promise.reject(new Error('It took too long')));
  try {
    const result = await Promise.race([work(), tooLong, interrupted]);
    console.error(`${what}: ${((performance.now() - began) / 1000).toFixed(1)} s`);
    return result;
  } catch (error) {
    console.error(`${what} failed: ${messageOf(error)}`);
    process.exitCode = 1;
    return undefined;
  }
}

async function measureOne(contender: Contender, lookupUrl: string): Promise<void> {
  const cleanUps: (() => unknown)[] = [];
  let starting: Promise<unknown> | undefined;
  const system = await attempt(`${contender.label}, start`, async () => {
    starting = contender.start({ script, lookupUrl, defer: (cleanUp) => cleanUps.unshift(cleanUp) });
    const system = await starting;
    writeFiles(system.folder);
    await warmUp(system, sizes);
    return system;
  });
  for (const { name, measure, rows } of comparisons) {
    if (contender.stock && name !== 'round' && !program.args.includes(name)) continue;
    const figure = system && (await attempt(`${contender.label}, ${name}`, () => measure.take(system)));
    if (stopping) break;
    rows.push({ contender, ...(figure ?? { remark: 'failed' }) });
  }
  // A start that was interrupted may still be adding to what must be cleaned up.
  if (stopping) await Promise.race([Promise.allSettled([starting]), sleep(START_GRACE_MS)]);
  for (const cleanUp of cleanUps) await cleanUp();
}

function describe({ label, packages, setUp }: Contender): string {
  const versionOf = (name: string) => JSON.parse(readFileSync(inPackage('node_modules', name, 'package.json'))).version;
  const versions = packages.map((name) => `${name} ${versionOf(name)}`).join(', ');
  return `${label}${versions && ` (${versions})`}: ${setUp}`;
}

await prepareMachine();
const lookupUrl = await startLookupEndpoint();
for (const contender of contenders) await measureOne(contender, lookupUrl);

const machine = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`;
const notes = [machine, ...METHOD, ...contenders.map(describe)].map((note) => wrap(note, 116));
console.log(`\n${notes.map((note) => `- ${note.replaceAll('\n', '\n  ')}`).join('\n')}\n\n${textReport(comparisons)}`);
if (chart) writeFileSync(chart, svgChart(comparisons));
// Callers of tasks that never resumed are still waiting.
process.exit(stopping ? 1 : process.exitCode);
