import { pathToFileURL } from 'node:url';
import type { Command } from 'commander';
import { assets } from '../runtime/assets.ts';

/** The commands that run servers. Each loads its code only when it is chosen. */
export function registerServeCommands(program: Command): void {
  program
    .command('up')
    .description('Run the whole stack: Temporal, Postgres, the API, the console and the workers')
    .action(async () => (await import('../stack/up.ts')).up());

  program
    .command('demo')
    .description('Watch a task outlive two killed workers, on a throw-away stack; needs no key')
    .action(async () => (await import('../stack/demo.ts')).demo());

  program
    .command('api')
    .description('Run the API and console, against DATABASE_URL and TEMPORAL_ADDRESS')
    .action(() => import(pathToFileURL(assets.api).href));

  program
    .command('worker')
    .description('Run one worker, against DATABASE_URL and TEMPORAL_ADDRESS')
    .action(() => import(pathToFileURL(assets.worker).href));
}
