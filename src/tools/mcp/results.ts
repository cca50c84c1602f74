import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/sdk/types.js';
import type { Image } from '../../domain/content.ts';
import { messageOf } from '../../domain/errors.ts';
import { parseJson } from '../../domain/json.ts';
import { MAX_INPUT_IMAGES } from '../../domain/limits.ts';
import type { ToolResult } from '../../domain/tools.ts';
import { prepareImage } from '../../workspace/images.ts';

export async function resultOf({ content, structuredContent, isError }: CallToolResult): Promise<ToolResult> {
  const images: Image[] = [];
  const texts: string[] = [];
  for (const block of content) texts.push(await describe(block, images));
  if (structuredContent && !repeats(structuredContent, content)) texts.push(JSON.stringify(structuredContent));
  return { status: isError ? 'error' : 'ok', output: texts.join('\n') || '(no output)', images };
}

/** Servers are asked to give structured content as text too. Some wrap their blocks, or the text of them, instead. */
function repeats(structured: Record<string, unknown>, content: ContentBlock[]): boolean {
  const texts = content.flatMap((block) => (block.type === 'text' ? [block.text] : []));
  const isShown = (value: unknown): boolean =>
    texts.some((text) => text === value || isDeepStrictEqual(parseJson(text), value)) ||
    isDeepStrictEqual(value, content);
  return isShown(structured) || Object.values(structured).every(isShown);
}

/** A block as text. An image that can be shown is added to `images`. */
async function describe(block: ContentBlock, images: Image[]): Promise<string> {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'image':
      return attach(block.data, images);
    case 'audio':
      return `[Audio (${block.mimeType}), which cannot be shown.]`;
    case 'resource_link':
      return `[Resource ${block.uri}: ${[block.name, block.description].filter(Boolean).join('. ')}]`;
    case 'resource': {
      const { resource } = block;
      const heading = `[Resource ${resource.uri}]\n`;
      if ('text' in resource) return heading + resource.text;
      const { blob, mimeType = 'unknown type' } = resource;
      if (mimeType.startsWith('text/')) return heading + Buffer.from(blob, 'base64').toString();
      if (mimeType.startsWith('image/')) return heading + (await attach(blob, images));
      return `${heading}[Binary content (${mimeType}), which cannot be shown.]`;
    }
  }
}

async function attach(base64: string, images: Image[]): Promise<string> {
  if (images.length === MAX_INPUT_IMAGES) return `[An image was left out: a result holds at most ${MAX_INPUT_IMAGES}.]`;
  try {
    return `[Image ${images.push(await prepareImage(Buffer.from(base64, 'base64')))}]`;
  } catch (error) {
    return `[${messageOf(error)}]`;
  }
}
