import { once } from 'node:events';
import { lstat, realpath } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { notAFile } from '../workspace/files.ts';
import { readOnly } from '../workspace/mounts.ts';
import { atPath, pathTo } from '../workspace/paths.ts';
import { spawnGroup } from '../workspace/process-group.ts';
import { isWithin } from '../workspace/system.ts';
import { Argument, type Call, mistake } from './tool.ts';
import { cutLine, Page } from './truncate.ts';

const MAX_LINE_CHARS = 500;
const TIMEOUT_MS = 60_000;

/** Hidden files count, and a .gitignore does with or without a repository; one above the workspace does not. */
const FILE_RULES = [
  '--no-ignore-messages',
  '--no-config',
  '--hidden',
  '--no-require-git',
  '--no-ignore-global',
  '--no-messages',
];

export const Glob = Argument.max(4096);

interface Query {
  path?: string;
  glob?: string;
  args: string[];
  /** What to say when nothing is found, and when too much is. */
  none: string;
  tooMany: string;
}

/** Runs ripgrep until a page is full. */
export async function ripgrep(call: Call, query: Query, signal: AbortSignal): Promise<string> {
  const { rgPath } = await import('@vscode/ripgrep');
  const target = await atPath(call.root, query.path ?? '.', {}, async (place) => {
    const stats = await lstat(pathTo(place));
    if (!stats.isFile() && !stats.isDirectory()) throw notAFile(place, stats);
    return place.relative;
  });
  const root = await realpath(call.root.path);
  const hidden = (call.root.hidden ?? []).filter((path) => isWithin(path, root)).map((path) => path.slice(root.length));
  const args = [
    ...FILE_RULES,
    ...(call.sandbox.sandboxing.mode === 'isolated' ? [] : ['--no-ignore-parent', '--ignore-file=.gitignore']),
    ...(query.glob ? globArguments(query.glob, target) : []),
    ...['.git', ...hidden].map((name) => `--glob=!${name}`),
    ...query.args,
    `./${target}`,
  ];
  const argv = call.sandbox.confine([rgPath, ...args], root, [readOnly(rgPath), readOnly(root)]);
  signal.throwIfAborted();
  const { child, stop } = spawnGroup(argv, { cwd: root, env: {} });
  const timer = setTimeout(stop, TIMEOUT_MS);
  signal.addEventListener('abort', stop);
  const closed = once(child, 'close');
  closed.catch(() => {});
  let complaint = '';
  child.stderr.on('data', (chunk) => {
    complaint = (complaint + chunk).slice(0, 2000);
  });

  const page = new Page();
  try {
    for await (const line of createInterface({ input: child.stdout, crlfDelay: Number.POSITIVE_INFINITY })) {
      if (!page.add(cutLine(call.mask(line.replace(/^(\.\/)+/, '')), MAX_LINE_CHARS))) return page.text(query.tooMany);
    }
    const [code] = await closed;
    signal.throwIfAborted();
    if (code === null) return page.text(`Stopped after ${TIMEOUT_MS / 1000} s. Narrow the path or the glob.`);
    if (page.lines.length > 0) return page.text();
    if (complaint && !complaint.includes('No files were searched')) throw mistake(complaint.trim());
    return page.text(query.none);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', stop);
    stop();
    child.stdout.destroy();
  }
}

function globArguments(glob: string, target: string): string[] {
  // As a --glob, "*" would outrank .gitignore and lead into node_modules. As a file type it does not.
  const name = /^(?:\*\*\/)?([^/:!]+)$/.exec(glob)?.[1];
  if (name) return [`--type-add=wanted:${name}`, '--type=wanted'];
  // Ripgrep reads a glob with a slash from the workspace's top. People mean it from `path` just as often.
  const [, not = '', pattern = ''] = /^(!?)(?:\.\/)?(.*)$/s.exec(glob) ?? [];
  const fromTop = target === '.' || !pattern.includes('/') || pattern.startsWith(`${target}/`);
  return [`--glob=${not}${fromTop ? '' : `${target.replace(/[\\*?[\]{}!]/g, '\\$&')}/`}${pattern}`];
}
