import type { Content, Image } from '../domain/content.ts';
import type { Input } from '../domain/requests.ts';
import { type StoredImage, storableImage } from './images.ts';

/** A user's input, checked and ready to store. */
export interface Submission {
  id: string;
  input: Content;
  images: StoredImage[];
}

/** `prepareImage` refuses what is no image, and shrinks what is too large. */
export async function submissionOf(
  id: string,
  input: Input,
  prepareImage: (bytes: Buffer) => Promise<Image>,
): Promise<Submission> {
  const submission: Submission = { id, input: [], images: [] };
  for (const part of typeof input === 'string' ? [{ type: 'text', text: input } as const] : input) {
    if (part.type === 'text') {
      submission.input.push(part);
    } else {
      const image = storableImage(await prepareImage(Buffer.from(part.data.replace(/^data:[^,]*,/, ''), 'base64')));
      submission.input.push({ type: 'image', image: image.ref });
      submission.images.push(image);
    }
  }
  return submission;
}
