import type { ImageRef } from './views.ts';

/** A user's input as it is stored: images are kept apart and named here. */
export type Content = ({ type: 'text'; text: string } | { type: 'image'; image: ImageRef })[];

/** A checked image, small enough for any provider. */
export interface Image {
  media_type: string;
  width: number;
  height: number;
  base64: string;
}

export function saidIn(content: Content): { text: string; images?: ImageRef[] } {
  const text = content.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
  const images = content.flatMap((part) => (part.type === 'image' ? [part.image] : []));
  return images.length > 0 ? { text, images } : { text };
}

/** The start of a text on one line, for titles and summaries. */
export function headline(text: string, maxChars = 80): string {
  const chars = [
    ...text
      .trimStart()
      .slice(0, maxChars * 4)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim()
      .toWellFormed(),
  ];
  return chars.length > maxChars ? `${chars.slice(0, maxChars - 1).join('')}…` : chars.join('');
}
