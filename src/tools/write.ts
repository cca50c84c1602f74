import { z } from 'zod';
import { abandonChange, hashAt, replaceFile } from './replace-file.ts';
import { defineTool, FilePath, mistake } from './tool.ts';

export const write = defineTool({
  name: 'write',
  description:
    'Creates a file in the workspace, with any missing folders, or replaces all of its content. To change part of a file, use edit.',
  recovery: 'verifiable',
  read_only: false,
  schema: z.strictObject({ path: FilePath, content: z.string() }),

  async run({ path, content: text }, call, hooks) {
    if (path.endsWith('/')) throw mistake(`"${path}" names a folder. Add the file's name.`);
    return replaceFile(call, hooks, { path, makeParents: true }, async (place) => {
      const [before, content] = [await hashAt(place), Buffer.from(text)];
      return { before, content, output: `${before ? 'Replaced' : 'Created'} ${path} (${content.length} bytes).` };
    });
  },
  abandon: abandonChange,
});
