import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import type { ToolResult } from '../domain/tools.ts';
import { type OpenFile, readBytes, readFileAt } from '../workspace/files.ts';
import { checkImageSize, looksLikeImage, prepareImage } from '../workspace/images.ts';
import type { Mask } from '../workspace/secrets.ts';
import { defineTool, FilePath, mistake, ok } from './tool.ts';
import { cutLine, Page } from './truncate.ts';

const MAX_LINE_CHARS = 2000;
/** Far more than is shown, so that a secret across the cut is still recognised. */
const KEPT_LINE_BYTES = 64 * 1024;
const CHUNK_BYTES = 1024 * 1024;
const SNIFFED_BYTES = 8000;
const NEWLINE = 10;

export const read = defineTool({
  name: 'read',
  description:
    'Reads a file in the workspace. Text comes as numbered lines, a page at a time; the numbers are not part of the file. An image (PNG, JPEG, GIF, WebP) is shown to you.',
  recovery: 'repeatable',
  read_only: true,
  schema: z.strictObject({
    path: FilePath,
    offset: z.int().min(0).optional().describe('The first line to show, counting from 1.'),
    limit: z.int().positive().optional().describe('How many lines to show at most.'),
  }),

  run: ({ path, offset, limit }, { root, mask }, { signal }) =>
    readFileAt(root, path, async (file) => {
      const { size } = file.stats;
      if (size === 0) return ok(`[${path} is empty.]`);
      const start = await readBytes(file.handle, 0, SNIFFED_BYTES);
      if (looksLikeImage(start)) return readImage(path, file);
      if (start.includes(0)) {
        throw mistake(
          `"${path}" is a binary file of ${size} bytes, not UTF-8 text. Use shell to inspect or convert it.`,
        );
      }
      const first = offset || 1;
      return ok(await numbered(linesOf(file.handle, size, first, signal), first, limit, mask));
    }),
});

async function readImage(path: string, { handle, stats }: OpenFile): Promise<ToolResult> {
  checkImageSize(stats.size);
  const image = await prepareImage(await readBytes(handle, 0, stats.size));
  return { ...ok(`[${path}: an image, shown at ${image.width}×${image.height} pixels.]`), images: [image] };
}

async function numbered(lines: AsyncIterable<string>, first: number, limit: number | undefined, mask: Mask) {
  const page = new Page();
  let number = first;
  for await (const line of lines) {
    const text = number === 1 ? line.replace(/^\uFEFF/, '') : line;
    if (page.lines.length === limit || !page.add(`${number}\t${cutLine(mask(text), MAX_LINE_CHARS)}`)) {
      return page.text(`The file goes on. Read on with offset ${number}.`);
    }
    number++;
  }
  return page.text();
}

/** The lines from number `first` on, through one buffer, whatever the size of the file or its lines. */
async function* linesOf(handle: FileHandle, size: number, first: number, signal: AbortSignal): AsyncGenerator<string> {
  const buffer = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
  const line = Buffer.allocUnsafe(Math.min(size, KEPT_LINE_BYTES));
  let [number, kept, unfinished] = [1, 0, false];
  for (let position = 0; position < size; ) {
    signal.throwIfAborted();
    const { bytesRead } = await handle.read(buffer, 0, Math.min(buffer.length, size - position), position);
    if (bytesRead === 0) break;
    position += bytesRead;
    const chunk = buffer.subarray(0, bytesRead);
    for (let at = 0; at < bytesRead; ) {
      const end = chunk.indexOf(NEWLINE, at);
      unfinished = end < 0;
      if (number >= first) kept += chunk.copy(line, kept, at, unfinished ? bytesRead : end);
      if (unfinished) break;
      if (number++ >= first) yield line.toString('utf8', 0, kept).replace(/\r$/, '');
      kept = 0;
      at = end + 1;
    }
  }
  const count = unfinished ? number : number - 1;
  if (count < first) throw mistake(`Offset ${first} is past the end: the file has ${count} lines.`);
  if (unfinished) yield line.toString('utf8', 0, kept);
}
