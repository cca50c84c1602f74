// What a model call's outcome means for the turn.
import type { Problem } from '../domain/errors.ts';
import type { EventOf, NewEvent, ToolCall } from '../domain/events.ts';
import { MAX_MODEL_ATTEMPTS, MAX_OUTPUT_REPAIRS, MAX_RETRY_AFTER_MS } from '../domain/limits.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import { nextModelStep, type TurnState } from '../domain/task-state.ts';
import type { ModelError } from '../model/errors.ts';
import type { Reply } from '../model/stream.ts';
import { readOutput } from '../model/structured-output.ts';
import { deservesHeadStart } from './head-start.ts';
import { isConcurrent, specIn } from './position.ts';
import { failTurn, type Step } from './step.ts';

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 30_000;

const CUT_SHORT: Record<'length' | 'content_filter', Problem> = {
  length: {
    code: 'output_truncated',
    message:
      "The model reached its output limit before it had finished. Retry to let it go on, or raise the limit in the model's params.",
  },
  content_filter: { code: 'content_filtered', message: "The provider's content filter stopped the answer." },
};

export async function afterReply(step: Step, turn: TurnState, reply: Reply): Promise<NewEvent[]> {
  const { settings } = step.record;
  const { text, reasoning, usage, echo, finish } = reply;
  const key = nextModelStep(turn);
  const calls = reply.calls.map(
    (call, index): ToolCall => ({
      ...call,
      step: `${key}-${index + 1}`,
      concurrent: isConcurrent(specIn(step.task.events, call.name)),
    }),
  );
  const completed = {
    type: 'model.completed',
    step: key,
    model: settings.model,
    text,
    reasoning,
    calls,
    usage,
    echo,
  } as const;

  // Calls that were cut off are answered with an error, from which the model can recover.
  if (finish === 'content_filter' || (finish === 'length' && calls.length === 0)) {
    return [{ ...completed, cut: finish }, ...failTurn(turn, CUT_SHORT[finish])];
  }
  if (calls[0] && !turn.ending && (await deservesHeadStart(step, calls[0]))) calls[0].head_start = true;
  if (calls.length > 0 || turn.steers.length > 0 || turn.ending) return [completed];
  return [completed, ...(await afterAnswer(turn, cutOffBefore(step) + text, settings.output_schema))];
}

/** After a retry the model goes on where its output limit stopped it, and the answer is all the pieces. */
function cutOffBefore({ task, run }: Step): string {
  const replies = task.events.filter((event) => event.type === 'model.completed');
  const first = replies.findLastIndex(({ turn, cut }) => turn !== run.turn || cut !== 'length') + 1;
  return replies
    .slice(first)
    .map(({ text }) => text)
    .join('');
}

async function afterAnswer(turn: TurnState, output: string, schema?: Record<string, unknown>): Promise<NewEvent[]> {
  const read = schema ? await readOutput(output, schema) : { json: undefined };
  if ('json' in read) return [{ type: 'turn.ending', outcome: { phase: 'COMPLETED' }, output, output_json: read.json }];
  if (turn.repairs < MAX_OUTPUT_REPAIRS) return [{ type: 'context.noted', about: 'output_schema', text: read.problem }];
  const message = `The answer still does not fit output_schema after ${MAX_OUTPUT_REPAIRS} repairs. ${read.problem}`;
  return failTurn(turn, { code: 'invalid_output', message });
}

/** Keeps the text of a call that a person interrupted: they have read it, and may be answering it. */
export function cutReply(
  { settings }: TaskRecord,
  turn: TurnState,
  said: { text: string; reasoning: string },
  cut: EventOf<'model.completed'>['cut'],
): NewEvent {
  return { type: 'model.completed', step: nextModelStep(turn), model: settings.model, ...said, calls: [], cut };
}

export function afterFailure(turn: TurnState, error: ModelError): NewEvent[] {
  const failed = { type: 'model.failed', step: nextModelStep(turn), error: error.problem, usage: error.usage } as const;
  const giveUp = (why = '') => [failed, ...failTurn(turn, { code: error.code, message: why + error.message })];
  const attempts = (turn.failures?.count ?? 0) + 1;

  if (error.kind === 'fatal') return giveUp();
  if (attempts >= MAX_MODEL_ATTEMPTS) return giveUp(`Gave up after ${attempts} attempts. `);
  if (error.kind === 'overflow') return [{ ...failed, overflowed: true }];
  // The next prompt is built without the images, so there is nothing to wait for.
  if (error.kind === 'image_rejected') return [failed];

  const waitMs = error.retryAfterMs ?? backoffMs(attempts);
  if (waitMs > MAX_RETRY_AFTER_MS)
    return giveUp(`The provider asks for a wait of ${Math.round(waitMs / 60_000)} minutes; retry then. `);
  return [{ ...failed, retry_at: new Date(Date.now() + waitMs).toISOString() }];
}

/** Jittered, so that tasks which failed together do not come back together. */
const backoffMs = (attempts: number): number =>
  Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (attempts - 1)) * (0.75 + Math.random() / 2);
