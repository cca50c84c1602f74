import type { ToolSpec } from '../domain/tools.ts';
import { edit } from './edit.ts';
import { job } from './job.ts';
import { list } from './list.ts';
import { read } from './read.ts';
import { search } from './search.ts';
import { shell } from './shell.ts';
import type { Tool } from './tool.ts';
import { write } from './write.ts';

/** The order is part of every prompt's prefix, which providers cache. */
const TOOLS = [shell, job, read, write, edit, list, search];

export const WORKSPACE_TOOLS: ToolSpec[] = TOOLS.map(({ spec }) => spec);

export const toolNamed = (name: string): Tool | undefined => TOOLS.find(({ spec }) => spec.name === name);

export const noSuchTool = (name: string): string => `There is no workspace tool "${name}".`;

/** Why the arguments do not fit the tool, if they do not. */
export function checkArguments(name: string, args: unknown): string | undefined {
  const tool = toolNamed(name);
  return tool ? tool.check(args) : noSuchTool(name);
}
