import { z } from 'zod';
import type { FileEntry } from '../domain/views.ts';
import { listFolder } from '../workspace/files.ts';
import { atPath } from '../workspace/paths.ts';
import { Glob, ripgrep } from './ripgrep.ts';
import { defineTool, ok } from './tool.ts';
import { Page } from './truncate.ts';

export const list = defineTool({
  name: 'list',
  description:
    'Lists a folder of the workspace. With glob, finds files by name at any depth below it instead, outside the folders that .gitignore names.',
  recovery: 'repeatable',
  read_only: true,
  schema: z.strictObject({
    path: z.string().optional().describe("A folder; by default the workspace's top."),
    glob: Glob.optional().describe('Such as "*.ts" or "src/**/*.{js,jsx}".'),
  }),

  async run({ path = '.', glob }, call, { signal }) {
    if (glob) {
      const notices = { none: 'No files match.', tooMany: 'More files match. Narrow the path or the glob.' };
      return ok(await ripgrep(call, { path, glob, args: ['--files', '--sort=path'], ...notices }, signal));
    }
    const entries = await atPath(call.root, path, {}, listFolder);
    const page = new Page();
    if (entries.length === 0) return ok(page.text('The folder is empty.'));
    if (entries.every((entry) => page.add(describe(entry)))) return ok(page.text());
    return ok(page.text(`${entries.length - page.lines.length} more entries. Use glob to narrow the list.`));
  },
});

function describe({ name, type, size }: FileEntry): string {
  if (type === 'directory') return `${name}/`;
  return `${name} (${{ file: `${size} bytes`, symlink: 'symlink', other: 'special file' }[type]})`;
}
