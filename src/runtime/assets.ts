import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

// A package can import itself by name, which finds its root from src/ and from any bundle in dist/ alike.
const root = dirname(createRequire(import.meta.url).resolve('holdfast/package.json'));

/** Files that ship with the package and are read or run by path. */
export const assets = {
  manifest: join(root, 'package.json'),
  composeFile: join(root, 'temporal-dev.yml'),
  cli: join(root, 'dist/cli.js'),
  api: join(root, 'dist/api.js'),
  worker: join(root, 'dist/worker.js'),
  workflowBundle: join(root, 'dist/workflow-bundle.js'),
  migrations: join(root, 'dist/migrations'),
  web: join(root, 'dist/web'),
};

export const packageVersion = (): string => JSON.parse(readFileSync(assets.manifest, 'utf8')).version;
