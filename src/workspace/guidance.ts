import { Refusal } from '../domain/errors.ts';
import { readBytes, readFileAt } from './files.ts';
import type { Root } from './paths.ts';

const MAX_GUIDANCE_BYTES = 64 * 1024;

/** The workspace's AGENTS.md, unless it is missing, blank, or not a file inside the workspace. */
export async function readGuidance(root: Root): Promise<string | undefined> {
  try {
    return await readFileAt(root, 'AGENTS.md', async ({ handle, stats }) => {
      const bytes = await readBytes(handle, 0, Math.min(stats.size, MAX_GUIDANCE_BYTES));
      const text = new TextDecoder().decode(bytes, { stream: true }).replaceAll('\r\n', '\n').trim();
      if (stats.size > MAX_GUIDANCE_BYTES) return `${text}\n[AGENTS.md goes on. Use the read tool for the rest.]`;
      return text || undefined;
    });
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
