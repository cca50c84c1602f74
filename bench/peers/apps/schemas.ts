import { z } from 'zod';

export const SCHEMAS = {
  read: z.object({ path: z.string() }),
  shell: z.object({ command: z.string() }),
  lookup: z.object({}),
};

export const MAX_STEPS = 1000;
