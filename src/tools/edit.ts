import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { withFile } from '../workspace/files.ts';
import { abandonChange, hashOf, replaceFile } from './replace-file.ts';
import { replaceText } from './replace-text.ts';
import { defineTool, FilePath, mistake } from './tool.ts';

const MAX_EDITED_BYTES = 32 * 1024 * 1024;

export const edit = defineTool({
  name: 'edit',
  description:
    'Replaces a piece of text in a file. old_text must match exactly, indentation included, and only once: add lines around it to make it unique, or set replace_all. Line endings need not match, and stay as the file has them.',
  recovery: 'verifiable',
  read_only: false,
  schema: z.strictObject({
    path: FilePath,
    old_text: z.string().min(1, 'must not be empty; use write to create a file'),
    new_text: z.string(),
    replace_all: z.boolean().optional().describe('Replace every occurrence.'),
  }),

  run: ({ path, old_text, new_text, replace_all = false }, call, hooks) =>
    replaceFile(call, hooks, { path }, (place) =>
      withFile(place, async ({ handle, stats }) => {
        if (stats.size > MAX_EDITED_BYTES) {
          throw mistake(`"${path}" is larger than ${MAX_EDITED_BYTES} bytes. Change it with shell, as with sed.`);
        }
        const bytes = await handle.readFile();
        if (!isUtf8(bytes)) throw mistake(`"${path}" is not UTF-8 text, so it was left unchanged. Use shell for it.`);
        const { text, count, line } = replaceText(bytes.toString(), old_text, new_text, replace_all);
        const where = count === 1 ? `at line ${line}` : `in ${count} places, from line ${line} on`;
        return { before: hashOf(bytes), basis: stats, content: Buffer.from(text), output: `Edited ${path} ${where}.` };
      }),
    ),
  abandon: abandonChange,
});
