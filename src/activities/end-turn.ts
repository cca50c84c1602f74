// The only place where jobs are killed. However a turn ends, every call gets its one result, text
// that was streamed is kept, and no process outlives it. Each part can be done again after a crash.
import { Context } from '@temporalio/activity';
import type { Errand } from '../domain/errands.ts';
import type { NewEvent } from '../domain/events.ts';
import type { Receipt, RunRef } from '../domain/steps.ts';
import { sessionOf, type TaskRecord } from '../domain/task-record.ts';
import { mayHaveBegun, type OpenCall, type TurnState } from '../domain/task-state.ts';
import type { ToolResult } from '../domain/tools.ts';
import { isOutage, throughOutages } from '../store/database.ts';
import { readDeltas } from '../store/deltas.ts';
import { turnFromQueue } from '../store/inbox.ts';
import type { Change } from '../store/journal.ts';
import { type OpenTask, TaskDeleted } from '../store/open-tasks.ts';
import { lastDecision } from './admission.ts';
import { completion, OUTCOME_UNKNOWN } from './completion.ts';
import { jobNotes, pendingSteers } from './news.ts';
import { callIn, specIn } from './position.ts';
import { cutReply } from './replies.ts';
import type { Services } from './services.ts';
import { heartbeating } from './step-runner.ts';
import { abandonSubagent } from './subagents.ts';
import { workspaceRequest } from './toolbox.ts';

const NOT_RUN: ToolResult = { status: 'cancelled', output: 'Not run: the turn ended first.' };
const STOPPED: ToolResult = { status: 'cancelled', output: 'Stopped: the turn ended first.' };

export async function endTurn(services: Services, ref: RunRef): Promise<Receipt> {
  try {
    return await heartbeating(() =>
      throughOutages(Context.current().cancellationSignal, async () => {
        const task = await services.tasks.open(ref.task);
        await task.refresh();
        const { turn } = task.record.state;
        if (turn?.id === ref.turn && turn.ending && !turn.ended) await finish(services, task, turn);
        return { seq: task.record.seq };
      }),
    );
  } catch (error) {
    if (error instanceof TaskDeleted) return { seq: 0 };
    throw error;
  }
}

async function finish(services: Services, task: OpenTask, turn: TurnState): Promise<void> {
  const write = (decide: (turn: TurnState) => Promise<NewEvent[]>, alongside?: Omit<Change, 'events'>) =>
    task.write(async ({ state: { turn: current } }) => {
      const stillEnding = current?.id === turn.id && current.retries === turn.retries && !current.ended;
      const events = stillEnding ? await decide(current) : [];
      return events.length > 0 ? { events, ...alongside } : undefined;
    });

  // A broken volume must not keep the turn from ending.
  const orElse =
    <T>(fallback: T) =>
    (error: unknown): T => {
      if (isOutage(error)) throw error;
      services.log.warn({ task: task.record.id, err: error }, 'a part of the clean-up failed');
      return fallback;
    };

  // Results are committed before the session is closed, since closing removes the jobs' output.
  if (turn.streaming || turn.calls.length > 0 || turn.jobs.length > 0) {
    const results = new Map<string, Change>();
    await Promise.all(
      turn.calls.map(async (open) => {
        const result = await abandon(services, task, turn, open).catch(orElse(OUTCOME_UNKNOWN));
        results.set(open.step, completion(open.step, result));
      }),
    );
    await write(
      async (current) => [
        ...(await streamedReply(services, task.record, current)),
        ...current.calls.flatMap(({ step }) => (results.get(step) ?? completion(step, NOT_RUN)).events),
      ],
      { images: [...results.values()].flatMap(({ images = [] }) => images) },
    );
    await write((current) => jobNotes(services, task.record, current, { stop: true }).catch(orElse([])));
  }
  const session = sessionOf(task.record, turn);
  const leftToDo =
    session &&
    (await services
      .hostFor(session.workspace)
      .close(session)
      .then(() => [], orElse<Errand[]>([{ kind: 'close_session', session }])));
  await write((current) => lastEvents(services, task.record, current), { errands: leftToDo });
}

async function abandon(services: Services, task: OpenTask, turn: TurnState, open: OpenCall): Promise<ToolResult> {
  if (open.subagent) return abandonSubagent(services, open.subagent.id);
  if (!mayHaveBegun(open)) return lastDecision(task.events, open.step)?.result ?? NOT_RUN;
  const spec = specIn(task.events, open.name);
  const call = callIn(task.events, open.step);
  const request = spec?.source === 'workspace' && workspaceRequest(services, task.record, turn, call, open);
  if (request) return services.hostFor(request.session.workspace).abandon(request);
  return spec?.read_only ? STOPPED : OUTCOME_UNKNOWN;
}

async function streamedReply({ database }: Services, task: TaskRecord, turn: TurnState): Promise<NewEvent[]> {
  if (!turn.streaming) return [];
  const said = { text: '', reasoning: '' };
  for (const delta of await readDeltas(database.pool, task.key, turn.streaming)) {
    if (delta.type === 'model.delta') said[delta.kind] += delta.text;
  }
  return [cutReply(task, turn, said, 'stop')];
}

/** The next turn starts in the same commit, so that a task with work to do never looks finished. */
async function lastEvents(services: Services, task: TaskRecord, turn: TurnState): Promise<NewEvent[]> {
  if (!turn.ending) return [];
  const { outcome } = turn.ending;
  const { queue } = task.state;
  const next = queue.find(({ ahead }) => ahead) ?? (outcome.phase === 'COMPLETED' ? queue[0] : undefined);
  return [
    ...(await pendingSteers(services, task, turn)),
    { type: 'turn.ended', outcome },
    ...(next ? [await turnFromQueue(services.database.pool, task, next.id)] : []),
  ];
}
