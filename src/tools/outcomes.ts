// The two ways in which a call to another server gets no answer. The model must be able to tell them apart.
import type { ToolResult } from '../domain/tools.ts';

export const notSent = (reason: string): ToolResult => ({
  status: 'error',
  output: `The call was not made: ${reason}`,
});

export const inDoubt = (reason: string): ToolResult => ({
  status: 'unknown',
  output: `${reason}\nThe call may or may not have taken effect. It was not repeated: check before you make it again.`,
});
