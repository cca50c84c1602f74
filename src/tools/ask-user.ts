import { z } from 'zod';
import type { ToolSpec } from '../domain/tools.ts';
import { parametersOf } from './tool.ts';

const Question = z.object({
  text: z.string().min(1),
  options: z
    .array(z.string().min(1))
    .max(20)
    .optional()
    .describe('Choices to offer. The user may still write their own.'),
  multiple: z.boolean().optional().describe('More than one choice may be taken.'),
});

/** The turn waits on a `question` decision, and the answers are the result. */
export const ASK_USER: ToolSpec = {
  name: 'ask_user',
  description:
    'Ask the user and wait for their answer, which may take hours. Use it only for what you cannot find out ' +
    'or sensibly decide yourself, and put all your questions in one call.',
  parameters: parametersOf(z.object({ questions: z.array(Question).min(1).max(20) })),
  source: 'question',
  recovery: 'attachable',
  read_only: true,
};
