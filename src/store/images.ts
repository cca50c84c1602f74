import { createHash } from 'node:crypto';
import type { Image } from '../domain/content.ts';
import type { ImageRef } from '../domain/views.ts';
import type { Db } from './database.ts';

export interface StoredImage {
  ref: ImageRef;
  bytes: Buffer;
}

/** Named by its content, so that reading one file many times stores it once. */
export function storableImage({ base64, ...shape }: Image): StoredImage {
  const bytes = Buffer.from(base64, 'base64');
  return { ref: { id: createHash('sha256').update(bytes).digest('hex').slice(0, 32), ...shape }, bytes };
}

export async function findImage(db: Db, taskKey: number, id: string): Promise<StoredImage | undefined> {
  const text = 'select ref, bytes from images where task_key = $1 and id = $2';
  return (await db.query<StoredImage>(text, [taskKey, id])).rows[0];
}
