// Chat turns from Temporal's history. The activities' results name the events that they committed,
// and the same fold as everywhere else turns those into turns.
import type { EventOf } from '../domain/events.ts';
import { foldAll } from '../domain/fold.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { HistoryRun, HistoryTurn } from '../domain/views.ts';
import type { Db } from '../store/database.ts';
import { readChat, readStarts, type SeqRange } from '../store/events.ts';
import { type ExecutionTrace, type Trace, traceOf } from './execution-trace.ts';
import type { Workflows } from './workflows.ts';

const FETCHES_AT_ONCE = 8;
const CACHED_EXECUTIONS = 1000;

export class History {
  readonly #db: Db;
  readonly #workflows: Workflows;
  /** Closed executions never change. */
  readonly #closed = new Map<string, ExecutionTrace>();

  constructor(db: Db, workflows: Workflows) {
    this.#db = db;
    this.#workflows = workflows;
  }

  /** A turn is left out until its workflow has begun it, and once Temporal's retention has passed. */
  async turns(task: TaskRecord, range: SeqRange): Promise<HistoryTurn[]> {
    const starts = await readStarts(this.#db, task.key, 'run.started', range);
    const traces = await this.#traces(
      task.id,
      starts.map(({ execution }) => execution),
    );
    const byTurn = new Map<string, Trace[]>();
    for (const trace of traces) byTurn.get(trace.turn)?.push(trace) ?? byTurn.set(trace.turn, [trace]);

    const events = await readChat(this.#db, task.key, range);
    const named = new Map(
      [...byTurn].map(([turn, own]) => [turn, own.reduce((most, { seq = 0 }) => Math.max(most, seq), 0)]),
    );
    return foldAll(events.filter(({ turn, seq }) => seq <= (named.get(turn) ?? 0))).map((turn) => ({
      ...turn,
      runs: runsOf(
        byTurn.get(turn.id) ?? [],
        starts.filter((start) => start.turn === turn.id),
      ),
    }));
  }

  /** Temporal's listing lags a little, so the journal's executions, the latest, and their successors are added. */
  async #traces(task: string, known: string[]): Promise<Trace[]> {
    const [listed, latest] = await Promise.all([this.#list(task), this.#workflows.describe(task)]);
    const ids = new Set([...known, ...listed, ...(latest ? [latest.runId] : [])]);
    const executions: ExecutionTrace[] = [];
    const unread = [...ids];
    const lane = async () => {
      for (let id = unread.pop(); id; id = unread.pop()) {
        const execution = await this.#read(task, id);
        if (execution) executions.push(execution);
        if (execution?.next && !ids.has(execution.next)) {
          ids.add(execution.next);
          unread.push(execution.next);
        }
      }
    };
    await Promise.all(Array.from({ length: FETCHES_AT_ONCE }, lane));
    return executions.sort((a, b) => a.startedAt - b.startedAt).flatMap(({ traces }) => traces);
  }

  #list(task: string): Promise<string[]> {
    return this.#workflows.withDeadline(async () => {
      const ids: string[] = [];
      const query = `WorkflowId = ${JSON.stringify(task)}`;
      for await (const { runId } of this.#workflows.client.workflow.list({ query })) ids.push(runId);
      return ids;
    });
  }

  async #read(task: string, id: string): Promise<ExecutionTrace | undefined> {
    const cached = this.#closed.get(id);
    if (cached) return cached;
    const history = await this.#workflows.unlessClosed(() =>
      this.#workflows.client.workflow.getHandle(task, id).fetchHistory(),
    );
    const execution = history?.events ? traceOf(history.events) : undefined;
    if (execution?.closed) this.#closed.set(id, execution);
    for (const oldest of this.#closed.keys()) {
      if (this.#closed.size <= CACHED_EXECUTIONS) break;
      this.#closed.delete(oldest);
    }
    return execution;
  }
}

function runsOf(traces: Trace[], starts: EventOf<'run.started'>[]): HistoryRun[] {
  // A reset copies the start of a history into a new execution, so a step can be on record twice.
  const steps = [
    ...new Map(
      traces.flatMap(({ run, step }) => (step ? [[`${step.started_at} ${step.step}`, { run, step }] as const] : [])),
    ).values(),
  ];
  return starts.map(({ run, at, worker, execution, recovery }) => {
    const own = steps.filter((trace) => trace.run === run).map(({ step }) => step);
    const workers = [...new Set([worker, ...own.flatMap((step) => step.worker ?? [])])];
    return {
      run,
      reason: recovery?.reason,
      execution,
      workers,
      started_at: at,
      ended_at: own.at(-1)?.ended_at,
      steps: own,
    };
  });
}
