// The commands that set a task going and stay with it.
import { readFile } from 'node:fs/promises';
import { type CreateTaskRequest, HoldfastError, type Limits, type Task } from '../../client/index.ts';
import { messageOf } from '../../domain/errors.ts';
import { statusLine } from '../terminal/task-view.ts';
import { paint, printJson, tell } from '../terminal/text.ts';
import { apiClient, type CommonFlags, newestTask } from './api.ts';
import { EXIT } from './exit-codes.ts';
import { servingFolder, servingFolderOf } from './folder.ts';
import { type InputFlags, readInput } from './input.ts';
import { type Watched, Watcher, type WatchOptions } from './watch.ts';

export interface FollowFlags extends CommonFlags {
  detach?: boolean;
  verbose?: boolean;
}

interface LimitFlags {
  maxRounds?: number;
  maxTokens?: number;
  maxCost?: number;
  maxSeconds?: number;
}

type RunFlags = FollowFlags &
  InputFlags &
  LimitFlags &
  Pick<CreateTaskRequest, 'id' | 'model' | 'instructions' | 'env' | 'metadata' | 'webhook'> &
  Partial<Record<'allow' | 'ask' | 'deny' | 'secret', string[]>> & {
    dir?: string;
    workspace?: string | false;
    schema?: string;
  };

export async function run(words: string[], flags: RunFlags): Promise<void> {
  const { dir, workspace } = flags;
  if (dir !== undefined && workspace === false) {
    throw new HoldfastError('invalid_request', 'Give either --dir or --no-workspace.');
  }
  const request = await requestFrom(words, flags);
  const start = async (choice: CreateTaskRequest['workspace']) =>
    attend(await apiClient(flags).submit({ ...request, workspace: choice }), flags);
  if (dir === undefined) return start(typeof workspace === 'string' ? { name: workspace } : workspace);
  return servingFolder(dir, workspace || undefined, flags, (name) => start({ name, mode: 'local' }));
}

export async function send(
  id: string,
  words: string[],
  flags: FollowFlags & InputFlags & { queue?: boolean },
): Promise<void> {
  const input = await readInput(words, flags);
  const client = apiClient(flags);
  return resume(await client.get(id), flags, () => client.send(id, input, { queue: flags.queue }));
}

export async function retry(id: string, flags: FollowFlags & LimitFlags): Promise<void> {
  const client = apiClient(flags);
  return resume(await client.get(id), flags, () => client.retry(id, { limits: limitsFrom(flags) }));
}

export async function follow(id: string | undefined, flags: FollowFlags): Promise<void> {
  const client = apiClient(flags);
  const task = await client.get(id ?? (await newestTask(client)));
  const format = flags.json ? 'events' : 'transcript';
  return servingFolderOf(task, flags, () => watch(task, flags, { format, patient: true }));
}

/** Makes a change to a task and follows what comes of it, with its folder served if that is on this machine. */
export function resume(task: Task, flags: FollowFlags, change: () => Promise<Task>): Promise<void> {
  const act = async () => attend(await change(), flags);
  return flags.detach ? act() : servingFolderOf(task, flags, act);
}

async function attend(task: Task, flags: FollowFlags): Promise<void> {
  const isLocal = task.workspace?.mode === 'local';
  if (flags.detach) {
    if (isLocal) tell('The task can use your folder only while `holdfast connect` or `holdfast follow` is running.');
    return flags.json ? printJson(task) : console.log(task.id);
  }
  // Leaving would take a local task's tools away, just when someone is about to approve their use.
  return watch(task, flags, { format: flags.json ? 'silent' : 'transcript', patient: isLocal });
}

async function watch(task: Task, flags: FollowFlags, options: Pick<WatchOptions, 'format' | 'patient'>): Promise<void> {
  const detach = new AbortController();
  process.on('SIGINT', () => detach.abort());
  if (options.format === 'transcript' && !process.stderr.isTTY) tell(`Task ${task.id}`);
  const { verbose } = flags;
  const watched = await new Watcher(apiClient(flags), task, { ...options, verbose, signal: detach.signal }).run();
  if (options.format === 'silent') printJson(watched.task);
  if (options.format === 'transcript' || watched.end === 'detached') tell(`\n${farewell(watched)}`);
  process.exitCode = exitCode(watched);
}

function farewell({ task, end }: Watched): string {
  const hint = (label: string, command: string) =>
    `\n  ${paint('dim', label.padEnd(11))}holdfast ${command} ${task.id}`;
  if (end === 'deleted') return `Task ${task.id} was deleted.`;
  if (end === 'detached') {
    const isLocal = task.workspace?.mode === 'local';
    const state = isLocal ? 'The task goes on, but needs you to follow it to use your folder.' : 'The task goes on.';
    return `Detached. ${state}${hint('Follow it', 'follow')}${hint('Cancel it', 'cancel')}`;
  }
  return statusLine(task) + (task.phase === 'FAILED' ? hint('Go on', 'retry') : '');
}

function exitCode({ task, end }: Watched): number {
  if (end === 'detached' || end === 'waiting') return EXIT[end];
  if (end === 'deleted' || task.phase === 'CANCELLED') return EXIT.cancelled;
  return task.phase === 'FAILED' ? EXIT.failed : EXIT.completed;
}

async function requestFrom(words: string[], flags: RunFlags): Promise<CreateTaskRequest> {
  const { id, model, instructions, env, metadata, webhook, secret: secrets, schema } = flags;
  const rules = (['allow', 'ask', 'deny'] as const).flatMap((rule) => (flags[rule] ?? []).map((tool) => [tool, rule]));
  return {
    ...{ id, model, instructions, env, metadata, webhook, secrets },
    input: await readInput(words, flags),
    permissions: Object.fromEntries(rules),
    limits: limitsFrom(flags),
    output_schema: schema === undefined ? undefined : await readSchema(schema),
  };
}

const limitsFrom = ({ maxRounds, maxTokens, maxCost, maxSeconds }: LimitFlags): Limits => ({
  rounds: maxRounds,
  tokens: maxTokens,
  cost_usd: maxCost,
  seconds: maxSeconds,
});

async function readSchema(path: string): Promise<Record<string, unknown>> {
  const source = new TextDecoder().decode(await readFile(path));
  try {
    return JSON.parse(source);
  } catch (error) {
    throw new HoldfastError('invalid_request', `${path} is not JSON: ${messageOf(error)}`);
  }
}
