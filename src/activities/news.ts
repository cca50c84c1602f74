// What happened beside the conversation and now joins it, each thing once.
import type { NewEvent } from '../domain/events.ts';
import { sessionOf, type TaskRecord } from '../domain/task-record.ts';
import type { TurnState } from '../domain/task-state.ts';
import { readInputs } from '../store/events.ts';
import { secretsOf } from './configured.ts';
import type { Services } from './services.ts';

export async function pendingSteers({ database }: Services, task: TaskRecord, turn: TurnState): Promise<NewEvent[]> {
  const accepted = await readInputs(database.pool, task.key, turn.steers);
  return accepted
    .filter((event) => event.type === 'steer.accepted' || event.type === 'message.queued')
    .map(({ id, input }) => ({ type: 'steer.applied', id, input }));
}

/** The results of the background jobs that have ended. With `stop`, that is all of them. */
export async function jobNotes(
  services: Services,
  task: TaskRecord,
  turn: TurnState,
  { stop }: { stop: boolean },
): Promise<NewEvent[]> {
  const session = sessionOf(task, turn);
  if (!session || turn.jobs.length === 0) return [];
  const secrets = secretsOf(services.config, task.settings);
  const reports = await services.hostFor(session.workspace).endedJobs(session, turn.jobs, { stop, secrets });
  return reports.map(({ id, text }) => ({ type: 'context.noted', about: 'job', job: id, text }));
}
