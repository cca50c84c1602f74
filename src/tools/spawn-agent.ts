import { z } from 'zod';
import type { ToolSpec } from '../domain/tools.ts';
import { parametersOf } from './tool.ts';

export const SpawnArguments = z.object({
  task: z.string().min(1).describe('The whole job: the subagent sees nothing of this conversation.'),
  instructions: z.string().optional().describe('How it should work, or what its answer should look like.'),
});

/** Runs as a child workflow, whose answer is the result. */
export const SPAWN_AGENT: ToolSpec = {
  name: 'spawn_agent',
  description:
    'Hand a self-contained job to a subagent and get its final answer. It has your tools and works in your ' +
    'workspace, and what it spends counts against your limits. Several calls in one reply run in parallel, ' +
    'so give them different files.',
  parameters: parametersOf(SpawnArguments),
  source: 'subagent',
  recovery: 'attachable',
  read_only: false,
};
