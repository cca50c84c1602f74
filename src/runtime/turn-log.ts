import type { JournalEvent } from '../domain/events.ts';
import type { Logger } from '../domain/logger.ts';

/** One line when a turn starts, recovers, waits and ends. Ids and codes only: content may hold secrets. */
export function logTurn(log: Logger, task: string, events: JournalEvent[]): void {
  for (const event of events) {
    const where = { task, turn: event.turn };
    if (event.type === 'run.started') {
      const { run, recovery } = event;
      log.info({ ...where, run, reason: recovery?.reason }, recovery ? 'turn recovered' : 'turn started');
    } else if (event.type === 'decision.requested') {
      const { id, kind, name } = event.decision;
      log.info({ ...where, decision: id, kind, tool: name }, 'turn waiting');
    } else if (event.type === 'turn.ended') {
      const { outcome } = event;
      log.info(
        { ...where, phase: outcome.phase, code: 'error' in outcome ? outcome.error.code : undefined },
        'turn ended',
      );
    }
  }
}
