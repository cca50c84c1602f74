import type { Image } from '../domain/content.ts';
import { messageOf, Refusal } from '../domain/errors.ts';
import { MAX_IMAGE_BYTES } from '../domain/limits.ts';

/** Within what the strictest providers take, also after base64. */
const MAX_SIDE_PIXELS = 2000;
const MAX_PREPARED_BYTES = 3 * 1024 * 1024;

const SIGNATURES = /^(\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|II\*\0|MM\0\*|.{4}ftypavi[fs])/s;

/** Only these formats reach the decoder: SVG, for one, can name other files. */
export const looksLikeImage = (start: Buffer): boolean => SIGNATURES.test(start.toString('latin1', 0, 12));

const invalidImage = (cause: string) => new Refusal(400, 'invalid_image', `The image ${cause}.`);

export function checkImageSize(bytes: number): void {
  if (bytes === 0) throw invalidImage('is empty');
  if (bytes > MAX_IMAGE_BYTES) throw invalidImage(`is larger than ${MAX_IMAGE_BYTES} bytes. Shrink it first`);
}

/** Decodes all of an image, so that a damaged one is never stored, and gives an upright PNG or JPEG of modest size. */
export async function prepareImage(bytes: Uint8Array): Promise<Image> {
  const input = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  checkImageSize(input.length);
  if (!looksLikeImage(input)) throw invalidImage('is not a PNG, JPEG, GIF, WebP, AVIF or TIFF file');
  const { default: sharp } = await import('sharp');
  sharp.cache(false);
  try {
    const image = sharp(input, { failOn: 'error', autoOrient: true }).resize(MAX_SIDE_PIXELS, MAX_SIDE_PIXELS, {
      fit: 'inside',
      withoutEnlargement: true,
    });
    const isPhoto = (await image.metadata()).format === 'jpeg';
    const lossless = isPhoto ? undefined : await image.clone().png().toBuffer({ resolveWithObject: true });
    const { data, info } =
      lossless && lossless.data.length <= MAX_PREPARED_BYTES
        ? lossless
        : await image.flatten({ background: 'white' }).jpeg({ quality: 80 }).toBuffer({ resolveWithObject: true });
    return {
      media_type: `image/${info.format}`,
      width: info.width,
      height: info.height,
      base64: data.toString('base64'),
    };
  } catch (error) {
    throw invalidImage(`cannot be decoded: ${messageOf(error).split('\n')[0]}`);
  }
}
