// Builds dist/. A part is built again only when one of its inputs has changed, and loads its tools only then.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

interface Part {
  inputs: string[];
  output: string;
  build(): Promise<void> | void;
}

const STAMPS = 'dist/.stamps';
const ENTRY_POINTS = {
  cli: 'src/cli/main.ts',
  api: 'src/api.ts',
  worker: 'src/worker.ts',
  client: 'src/client/index.ts',
};
const COMMON_INPUTS = ['scripts/build.ts', 'package-lock.json', 'src/domain'];

process.chdir(join(import.meta.dirname, '..'));

const parts: Record<string, Part> = {
  programs: {
    inputs: readdirSync('src')
      .filter((name) => name !== 'web')
      .map((name) => join('src', name)),
    output: 'dist/cli.js',
    async build() {
      const { build } = await import('esbuild');
      await build({
        entryPoints: ENTRY_POINTS,
        outdir: 'dist',
        chunkNames: 'chunks/[name]-[hash]',
        bundle: true,
        splitting: true,
        format: 'esm',
        platform: 'node',
        target: 'node20',
        packages: 'external',
      });
    },
  },

  'client-types': {
    inputs: ['src/client'],
    output: 'dist/types',
    build() {
      execFileSync('node_modules/.bin/tsc', ['-p', 'scripts/tsconfig.client.json'], { stdio: 'inherit' });
    },
  },

  workflows: {
    inputs: ['src/workflows'],
    output: 'dist/workflow-bundle.js',
    async build() {
      const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
      const workflowsPath = resolve('src/workflows/index.ts');
      const { code } = await bundleWorkflowCode({
        workflowsPath,
        // Loaded once, and not for each execution. So no module there may keep state.
        preloadModules: [workflowsPath],
        payloadConverterPath: resolve('src/workflows/payload-converter.ts'),
        logger: new DefaultLogger('WARN'),
      });
      writeFileSync(this.output, code);
    },
  },

  migrations: {
    inputs: ['src/store/migrations'],
    output: 'dist/migrations',
    build() {
      rmSync(this.output, { recursive: true, force: true });
      cpSync('src/store/migrations', this.output, { recursive: true });
    },
  },

  console: {
    inputs: ['src/web', 'src/client'],
    output: 'dist/web',
    async build() {
      const { build } = await import('vite');
      await build({
        configFile: 'src/web/vite.config.ts',
        logLevel: 'warn',
        build: { outDir: resolve(this.output), emptyOutDir: true },
      });
    },
  },
};

function filesUnder(path: string): string[] {
  return statSync(path).isDirectory() ? readdirSync(path).flatMap((name) => filesUnder(join(path, name))) : [path];
}

function fingerprint(inputs: string[]): string {
  const hash = createHash('sha1');
  for (const file of inputs.flatMap(filesUnder)) hash.update(file).update(readFileSync(file));
  return hash.digest('hex');
}

async function buildIfStale(name: string, part: Part): Promise<void> {
  const stamp = join(STAMPS, name);
  const current = fingerprint([...COMMON_INPUTS, ...part.inputs]);
  if (existsSync(part.output) && existsSync(stamp) && readFileSync(stamp, 'utf8') === current) return;
  console.error(`Building ${name}`);
  rmSync(stamp, { force: true });
  await part.build();
  writeFileSync(stamp, current);
}

// Old chunks otherwise stay, because a stack that is still running may yet import one.
if (process.argv.includes('--clean')) rmSync('dist', { recursive: true, force: true });
mkdirSync(STAMPS, { recursive: true });
await Promise.all(Object.entries(parts).map(([name, part]) => buildIfStale(name, part)));
