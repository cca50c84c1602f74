import { z } from 'zod';
import type { Page } from '../domain/views.ts';

/** Cursors are opaque to callers. Inside, each is the number at which the next page starts. */
export const paging = (defaultLimit: number, maxLimit: number) => ({
  limit: z.coerce.number().int().min(1).max(maxLimit).default(defaultLimit),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'expected the next_cursor of an earlier page')
    .transform(Number)
    .optional(),
});

export const pageOf = <T>(data: T[], next?: number): Page<T> => ({ data, next_cursor: next?.toString() ?? null });
