// Holds src/ to its layers.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';

/** What each folder may import besides itself and domain. "type:" allows types only. Entry points may import anything. */
const MAY_IMPORT: Record<string, string[]> = {
  domain: [],
  workflows: ['type:activities'],
  activities: ['store', 'model', 'tools', 'workspace', 'type:outbound'],
  model: [],
  tools: ['workspace', 'type:outbound'],
  outbound: [],
  workspace: [],
  store: [],
  control: ['store', 'workspace', 'type:outbound', 'workflows/signals.ts'],
  http: ['store', 'control', 'workspace', 'type:outbound'],
  client: [],
  web: ['client'],
  local: ['client', 'tools', 'workspace'],
  stack: ['client', 'runtime'],
  runtime: [],
};
const ENTRY_POINTS = ['cli', 'api.ts', 'worker.ts'];

/** Libraries that one folder hides from the rest. */
const LIBRARY_HOME: Record<string, string> = { pg: 'store', openai: 'model', express: 'http' };

/** All that these may load at run time, directly or not. */
const MAY_LOAD: Record<string, RegExp> = {
  'src/workflows/index.ts': /^(src\/(workflows|domain)\/|@temporalio\/(workflow|common)$)/,
  'src/client/index.ts': /^(src\/(client|domain)\/|eventsource-parser)/,
};

const IMPORT = /^(?:import|export) (type )?(?:[\w\s{},*$]+ from )?'([^']+)'|\bimport\('([^']+)'\)/gm;

process.chdir(join(import.meta.dirname, '..'));

const folderOf = (path: string): string => path.split('/')[0] ?? path;

function isAllowed(file: string, specifier: string, typesOnly: boolean): boolean {
  const folder = folderOf(file);
  if (!specifier.startsWith('.')) return (LIBRARY_HOME[folderOf(specifier)] ?? folder) === folder;
  const target = relative('src', join('src', dirname(file), specifier));
  const allowed = [folder, 'domain', ...(MAY_IMPORT[folder] ?? [])];
  const names = [target, folderOf(target)];
  return names.some((name) => allowed.includes(name) || (typesOnly && allowed.includes(`type:${name}`)));
}

function checkFile(file: string): string[] {
  if (ENTRY_POINTS.includes(folderOf(file))) return [];
  if (!MAY_IMPORT[folderOf(file)]) return [`src/${file} is in no layer; add its folder to scripts/check-imports.ts`];
  return [...readFileSync(join('src', file), 'utf8').matchAll(IMPORT)]
    .map(([, type, named, dynamic]) => ({ specifier: named ?? dynamic ?? '', typesOnly: Boolean(type) }))
    .filter(({ specifier, typesOnly }) => !isAllowed(file, specifier, typesOnly))
    .map(({ specifier }) => `src/${file} may not import ${specifier}`);
}

async function checkWhatLoads([entry, allowed]: [string, RegExp]): Promise<string[]> {
  const { metafile } = await build({
    entryPoints: [entry],
    bundle: true,
    packages: 'external',
    platform: 'node',
    write: false,
    metafile: true,
  });
  return Object.entries(metafile.inputs).flatMap(([file, { imports }]) =>
    imports.filter(({ path }) => !allowed.test(path)).map(({ path }) => `${entry} loads ${path} by way of ${file}`),
  );
}

const files = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter((file) => /\.tsx?$/.test(file));
const faults = [
  ...files.flatMap(checkFile),
  ...(await Promise.all(Object.entries(MAY_LOAD).map(checkWhatLoads))).flat(),
];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
