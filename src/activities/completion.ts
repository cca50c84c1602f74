import type { ToolResult } from '../domain/tools.ts';
import { storableImage } from '../store/images.ts';
import type { Change } from '../store/journal.ts';
import { truncateResult } from '../tools/truncate.ts';

export const OUTCOME_UNKNOWN: ToolResult = {
  status: 'unknown',
  output:
    'This call was interrupted, so it may or may not have taken effect. It was not repeated: check before you make it again.',
};

/** The change that gives a call its one result. */
export function completion(step: string, { status, output, images = [], job }: ToolResult, invalid?: true): Change {
  const stored = images.map(storableImage);
  const refs = stored.length > 0 ? stored.map(({ ref }) => ref) : undefined;
  return { events: [{ type: 'tool.completed', step, status, output, images: refs, job, invalid }], images: stored };
}

/** For text that no tool has cut to size. */
export const fitted = (result: ToolResult): ToolResult => ({ ...result, output: truncateResult(result.output) });
