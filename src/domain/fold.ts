// The one translation from events to chat turns, shared by the API, the CLI and the console.
import { saidIn } from './content.ts';
import type { EventOf, StreamEvent } from './events.ts';
import { isActive } from './phases.ts';
import type { Part, ResumeTurn, ToolPart, Turn } from './views.ts';

/**
 * Applies one event to `turns`, in place. A turn's `parts` array is reused, but a part that changes
 * is replaced by a new object, so a view can skip the parts it has already drawn.
 */
export function fold(turns: Turn[], event: StreamEvent): Turn[] {
  switch (event.type) {
    case 'snapshot':
      return event.turns;
    case 'task':
      return turns;
    case 'task.deleted':
      return [];
    case 'turns.dropped':
      return turns.filter(({ id }) => !event.turns.includes(id));
    case 'turn.started':
      turns.push({ id: event.turn, phase: event.phase, request: saidIn(event.input), parts: [], run: 0 });
      return turns;
  }
  const turn = turns.findLast(({ id }) => id === event.turn);
  if (!turn) return turns;
  if ('phase' in event) turn.phase = event.phase;
  applyToTurn(turn, event);
  return turns;
}

export const foldAll = (events: StreamEvent[]): Turn[] => events.reduce(fold, []);

/** Present while a recovered turn is unfinished. */
export function resumeTurnOf(turns: Turn[]): ResumeTurn | undefined {
  const turn = turns.at(-1);
  if (!turn || turn.run < 2 || !isActive(turn.phase)) return undefined;
  return { id: turn.id, run: turn.run, prefix: turn.parts.filter((part) => !isPartial(part)) };
}

function applyToTurn(turn: Turn, event: StreamEvent): void {
  const { parts } = turn;
  switch (event.type) {
    case 'run.started':
      turn.run = event.run;
      endAttempt(turn);
      break;
    case 'model.started':
      endAttempt(turn);
      break;
    case 'model.delta':
      addText(parts, event.kind, event.text);
      break;
    case 'model.completed':
      endAttempt(turn);
      addReply(parts, event);
      break;
    case 'model.failed':
      endAttempt(turn);
      if (event.retry_at) turn.retrying = { ...event.error, at: event.retry_at };
      break;
    case 'tool.started':
      changeTool(parts, event.step, () => ({ status: 'running', ...(event.subagent && { subagent: event.subagent }) }));
      break;
    case 'tool.delta':
      changeTool(parts, event.step, ({ status, output = '' }) =>
        status === 'running' ? { output: output + event.text } : {},
      );
      break;
    case 'tool.completed': {
      const { status, output, images } = event;
      changeTool(parts, event.step, () => ({ status, output, ...(images && { images }) }));
      break;
    }
    case 'decision.requested': {
      const { id, kind, step, reason, expires_at, subagent } = event.decision;
      const decision = { id, kind, ...(reason && { reason }), ...(expires_at && { expires_at }) };
      if (!subagent) changeTool(parts, step, () => ({ decision }));
      break;
    }
    case 'decision.resolved': {
      const ending = event.answer ? { answer: event.answer } : { expired: true };
      changeTool(parts, event.step, ({ decision }) =>
        decision?.id === event.id ? { decision: { ...decision, ...ending } } : {},
      );
      break;
    }
    case 'steer.accepted':
      turn.steers = [...(turn.steers ?? []), { id: event.id, ...saidIn(event.input) }];
      break;
    case 'steer.applied':
      turn.steers = turn.steers?.filter(({ id }) => id !== event.id);
      if (!turn.steers?.length) delete turn.steers;
      parts.push({ type: 'steer', ...saidIn(event.input) });
      break;
    case 'turn.ended':
      endAttempt(turn);
      if (event.outcome.phase === 'FAILED') parts.push({ type: 'error', ...event.outcome.error });
      break;
    case 'turn.retried':
      if (parts.at(-1)?.type === 'error') parts.pop();
      break;
  }
}

const isPartial = (part: Part | undefined): boolean => part !== undefined && 'partial' in part;

function endAttempt(turn: Turn): void {
  while (isPartial(turn.parts.at(-1))) turn.parts.pop();
  delete turn.retrying;
}

function addText(parts: Part[], type: 'text' | 'reasoning', text: string): void {
  const last = parts.at(-1);
  if (last?.type === type && last.partial) parts[parts.length - 1] = { ...last, text: last.text + text };
  else parts.push({ type, text, partial: true });
}

function addReply(parts: Part[], { reasoning, text, calls }: EventOf<'model.completed'>): void {
  if (reasoning) parts.push({ type: 'reasoning', text: reasoning });
  if (text) parts.push({ type: 'text', text });
  for (const { id, step, name, arguments: args } of calls) {
    parts.push({ type: 'tool', id, step, name, arguments: args, status: 'pending' });
  }
}

function changeTool(parts: Part[], step: string, change: (part: ToolPart) => Partial<ToolPart>): void {
  const index = parts.findLastIndex((part) => part.type === 'tool' && part.step === step);
  const part = parts[index];
  if (part?.type === 'tool') parts[index] = { ...part, ...change(part) };
}
