import { Context } from '@temporalio/activity';
import type { NewEvent, RunTicket } from '../domain/events.ts';
import { MAX_FRUITLESS_RECOVERIES } from '../domain/limits.ts';
import type { Beginning, Loss } from '../domain/steps.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import { activeTurn, type TurnState } from '../domain/task-state.ts';
import { throughOutages } from '../store/database.ts';
import { endLease, takeLease } from '../store/leases.ts';
import { TaskDeleted } from '../store/open-tasks.ts';
import type { Services } from './services.ts';
import { failTurn } from './step.ts';

const WORKFLOW_RESTARTED: Loss = { reason: 'The workflow was reset or started again.', graceful: false };

/**
 * A step that kills its worker also interrupts every other task there, just as often. So tasks take
 * their last chance one at a time, and only the one that held this lease is blamed for the next crash.
 */
const LAST_CHANCE = { lease: 'last chance', minSeconds: 5, maxSeconds: 300 };

/** Starts a run of the open turn, if there is one, under a new epoch that fences off every earlier run. */
export async function beginRun(services: Services, id: string, ticket: RunTicket, loss?: Loss): Promise<Beginning> {
  try {
    return await throughOutages(Context.current().cancellationSignal, async () => {
      const task = await services.tasks.open(id);
      // Another worker's last sign of life is where the downtime began.
      if (task.record.state.turn?.run) await task.refresh();
      await task.write(async ({ state, alive_at }) => {
        const turn = activeTurn(state);
        const events = turn ? await opening(services, turn, alive_at, ticket, loss) : [];
        return events.length > 0 ? { events } : undefined;
      });
      return beginningOf(task.record, ticket);
    });
  } catch (error) {
    if (error instanceof TaskDeleted) return { next: 'rest' };
    throw error;
  }
}

async function opening(
  services: Services,
  turn: TurnState,
  aliveAt: number,
  ticket: RunTicket,
  loss?: Loss,
): Promise<NewEvent[]> {
  const { run, runs, crashes } = turn;
  const alreadyAnswered = run && (run.ticket.id === ticket.id || run.ticket.at > ticket.at);
  if (turn.ending || alreadyAnswered) return [];

  const execution = Context.current().info.workflowExecution?.runId ?? '';
  const started = { type: 'run.started', run: runs + 1, worker: services.workerId, execution, ticket } as const;
  if (!run) return [started];

  const { reason, graceful } = loss ?? WORKFLOW_RESTARTED;
  const { pool } = services.database;
  const hadLastChance = crashes >= MAX_FRUITLESS_RECOVERIES;
  if (hadLastChance && !graceful && (await endLease(pool, LAST_CHANCE.lease, `${turn.id}/${runs}`))) {
    const message = `The turn was recovered ${crashes} times without finishing a step. The last loss: ${reason}`;
    return failTurn(turn, { code: 'too_many_recoveries', message });
  }
  const counted = !graceful && !hadLastChance;
  const isLastChance = crashes + Number(counted) >= MAX_FRUITLESS_RECOVERIES;
  // Twice as long as the last run lived, since a step may take a while to kill its worker.
  const seconds = Math.min(Math.max((aliveAt - run.ticket.at) / 500, LAST_CHANCE.minSeconds), LAST_CHANCE.maxSeconds);
  if (isLastChance && !(await takeLease(pool, LAST_CHANCE.lease, `${turn.id}/${runs + 1}`, seconds))) return [];
  return [{ ...started, recovery: { reason, counted, since: new Date(aliveAt).toISOString() } }];
}

/** Less often as the wait goes on, since each try adds to the workflow's history. */
const askAgainMs = (waitedMs: number): number => Math.min(Math.max(500, waitedMs / 10), 30_000);

function beginningOf({ id, state, settings, seq, alive_at }: TaskRecord, ticket: RunTicket): Beginning {
  const turn = activeTurn(state);
  if (!turn) return { next: 'rest' };
  const ref = { task: id, turn: turn.id, run: turn.runs };
  if (turn.ending) return { next: 'end', last: ref };
  if (turn.run?.ticket.id !== ticket.id) return { next: 'wait', ms: askAgainMs(Date.now() - alive_at) };
  const patient = turn.run.recovered || settings.workspace?.retry !== 'resume_only';
  return { next: 'run', run: { ...ref, epoch: state.epoch }, patient, seq };
}
