import { z } from 'zod';
import { Refusal } from '../../domain/errors.ts';
import { MAX_WAIT_SECONDS } from '../../domain/limits.ts';
import { PHASES } from '../../domain/phases.ts';
import { CreateTaskRequest, Name, RewindRequest } from '../../domain/requests.ts';
import type { TaskRecord } from '../../domain/task-record.ts';
import { isAtRest } from '../../domain/task-state.ts';
import { page, Task } from '../../domain/views.ts';
import { isOutage } from '../../store/database.ts';
import { CHANNEL } from '../../store/listener.ts';
import { deleteTask, rewind } from '../../store/removal.ts';
import { getTask, listTasks, lockTask } from '../../store/tasks.ts';
import { change, commit, startErrands } from '../commit.ts';
import { prepareTask } from '../new-task.ts';
import { pageOf, paging } from '../paging.ts';
import { present } from '../present.ts';
import { type Call, route } from '../route.ts';

const METADATA_PREFIX = 'metadata.';
/** Removing a large workspace goes on after the answer. */
const REMOVAL_PATIENCE_MS = 10_000;

const ListQuery = z
  .object({
    phase: z
      .string()
      .describe('One phase, or several with commas between.')
      .transform((phases) => phases.toUpperCase().split(','))
      .pipe(z.array(z.enum(PHASES)))
      .optional(),
    active: z.stringbool().optional(),
    parent: Name.optional().describe("Lists this task's subagents, which are otherwise left out."),
    ...paging(50, 500),
  })
  .catchall(z.string());

function metadataFilter(rest: Record<string, unknown>): Record<string, string> {
  const entries = Object.entries(rest);
  const unknown = entries.find(([name]) => !name.startsWith(METADATA_PREFIX));
  if (unknown)
    throw new Refusal(
      400,
      'invalid_request',
      `Unknown filter "${unknown[0]}". Use phase, active, parent or metadata.KEY.`,
    );
  return Object.fromEntries(entries.map(([name, value]) => [name.slice(METADATA_PREFIX.length), String(value)]));
}

async function waitFor(call: Call, first: TaskRecord, seconds: number): Promise<TaskRecord> {
  const { database, listener } = call.services;
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), seconds * 1000);
  const signal = AbortSignal.any([call.signal, over.signal]);
  try {
    for await (const _ of listener.changes([CHANNEL.rest, CHANNEL.input], first.key, signal)) {
      const task = await getTask(database.pool, call.task).catch((error: unknown) => {
        if (!isOutage(error)) throw error;
      });
      if (task && isAtRest(task.state)) return task;
    }
    return await getTask(database.pool, call.task);
  } finally {
    clearTimeout(timer);
  }
}

export const taskRoutes = [
  route({
    method: 'post',
    path: '/v1/tasks',
    summary: 'Submit a task',
    body: CreateTaskRequest,
    status: 202,
    answer: Task,
    handle: async (call) => commit(call, await prepareTask(call.services, call.body, call.owner)),
  }),
  route({
    method: 'get',
    path: '/v1/tasks',
    summary: 'List tasks, newest first; metadata.KEY=VALUE filters by metadata',
    query: ListQuery,
    answer: page(Task),
    async handle({ services, owner, query: { phase, active, parent, limit, cursor, ...rest } }) {
      const filter = { owner, phases: phase, active, parent, metadata: metadataFilter(rest), beforeKey: cursor };
      const found = await listTasks(services.database.pool, { ...filter, limit: limit + 1 });
      const tasks = found.slice(0, limit);
      return pageOf(
        tasks.map((task) => present(services, task)),
        found.length > limit ? tasks.at(-1)?.key : undefined,
      );
    },
  }),
  route({
    method: 'get',
    path: '/v1/tasks/:id',
    summary: 'Get a task, or wait until it has ended or needs a decision',
    query: z.strictObject({ wait: z.coerce.number().min(0).max(MAX_WAIT_SECONDS).optional().describe('Seconds.') }),
    answer: Task,
    async handle(call) {
      const task = await getTask(call.services.database.pool, call.task);
      const { wait } = call.query;
      return present(call.services, wait && !isAtRest(task.state) ? await waitFor(call, task, wait) : task);
    },
  }),
  route({
    method: 'post',
    path: '/v1/tasks/:id/rewind',
    summary: 'Drop a turn and all later ones; files and side effects stay',
    body: RewindRequest,
    answer: Task,
    handle: (call) => change(call, (db, task) => rewind(db, task, call.body.turn)),
  }),
  route({
    method: 'delete',
    path: '/v1/tasks/:id',
    summary: 'Stop a task and remove its data, and its workspace if that is its own',
    status: 204,
    async handle({ services, task }) {
      const errands = await services.database.transaction(async (db) => deleteTask(db, await lockTask(db, task)));
      await startErrands(services, errands, REMOVAL_PATIENCE_MS);
    },
  }),
];
