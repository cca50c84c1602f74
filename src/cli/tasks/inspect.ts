// The commands that only look.
import type { ListOptions, Page, Task, Turn } from '../../client/index.ts';
import { decisionView, howToAnswer } from '../terminal/decisions.ts';
import { statusLine, taskTable } from '../terminal/task-view.ts';
import { harmless, paint, printJson, tell } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import { apiClient, type CommonFlags, newestTask } from './api.ts';
import { servingFolderOf } from './folder.ts';

export async function list({ json, owner, ...filter }: CommonFlags & ListOptions): Promise<void> {
  const page = await apiClient({ owner }).list(filter);
  if (json) return printJson(page);
  if (page.data.length === 0) return tell('No tasks found. Start one with: holdfast run "…"');
  console.log(taskTable(page.data));
  if (page.next_cursor) tell(paint('dim', `There are more: add --cursor ${page.next_cursor}`));
}

export async function show(id: string | undefined, flags: CommonFlags & { verbose?: boolean }): Promise<void> {
  const client = apiClient(flags);
  const task = await client.get(id ?? (await newestTask(client)));
  const turns = await allPages((cursor) => client.turns(task.id, { cursor }));
  if (flags.json) return printJson({ ...task, turns });
  console.log(conversation(task, turns, flags.verbose).join('\n'));
}

export async function diff(id: string | undefined, flags: CommonFlags): Promise<void> {
  const client = apiClient(flags);
  const task = await client.get(id ?? (await newestTask(client)));
  const patch = await servingFolderOf(task, flags, () => client.patch(task.id));
  if (flags.json) printJson({ diff: await patch.text() });
  else if (patch.size === 0) tell('No changes.');
  else if (process.stdout.isTTY) process.stdout.write(harmless(await patch.text()).replace(/^.+/gm, paintPatchLine));
  else process.stdout.write(Buffer.from(await patch.arrayBuffer()));
}

function conversation(task: Task, turns: Turn[], verbose?: boolean): string[] {
  const lines: string[] = [];
  const add = (text: string) => void lines.push(text);
  const transcript = new Transcript({ progress: add, result: add }, { verbose });
  for (const turn of turns) {
    transcript.printSettled(turn);
    lines.push(...transcript.unsettled(turn));
    if (turns.length > 1) add(paint('dim', `\n── ${turn.id} ${turn.phase}`));
  }
  for (const decision of task.decisions) lines.push(decisionView(decision), howToAnswer(task.id, decision));
  const { workspace, model, temporal_url } = task;
  const facts = [
    `model ${model}`,
    workspace && `${workspace.mode} workspace ${workspace.path ?? workspace.name}`,
    temporal_url,
  ];
  return [...lines, '', statusLine(task), paint('dim', harmless(facts.filter(Boolean).join('\n')))];
}

async function allPages<T>(fetchPage: (cursor?: string) => Promise<Page<T>>, cursor?: string): Promise<T[]> {
  const { data, next_cursor } = await fetchPage(cursor);
  return next_cursor ? data.concat(await allPages(fetchPage, next_cursor)) : data;
}

function paintPatchLine(line: string): string {
  if (/^(diff|---|\+\+\+) /.test(line)) return paint('bold', line);
  if (line.startsWith('@@')) return paint('cyan', line);
  if (line.startsWith('+')) return paint('green', line);
  return line.startsWith('-') ? paint('red', line) : line;
}
