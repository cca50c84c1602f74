import { z } from 'zod';
import { MAX_RESULT_LINES } from '../domain/limits.ts';
import { Glob, ripgrep } from './ripgrep.ts';
import { Argument, defineTool, ok } from './tool.ts';

/** Far more columns than are shown, so that a secret across the cut is still recognised. */
const FORMAT = ['--line-number', '--with-filename', '--no-heading', '--max-columns=32000', '--max-columns-preview'];

export const search = defineTool({
  name: 'search',
  description:
    "Searches the contents of the workspace's files, and gives path:line:text for each match. It skips binary files and what .gitignore names, unless path points there.",
  recovery: 'repeatable',
  read_only: true,
  schema: z.strictObject({
    pattern: Argument.min(1)
      .max(16_000)
      .describe('A regular expression, as for ripgrep. Start it with (?i) to ignore case.'),
    path: z.string().optional().describe('A file or folder; by default the whole workspace.'),
    glob: Glob.optional().describe('Search only files like this, such as "*.py".'),
  }),

  async run({ pattern, path, glob }, call, { signal }) {
    const args = [
      ...FORMAT,
      `--max-count=${MAX_RESULT_LINES}`,
      '--crlf',
      '--no-mmap',
      '--engine=auto',
      `--regexp=${pattern}`,
    ];
    const notices = { none: 'No matches.', tooMany: 'There are more matches. Narrow the pattern, path or glob.' };
    return ok(await ripgrep(call, { path, glob, args, ...notices }, signal));
  },
});
