import { spentLimit } from '../domain/budget.ts';
import { HoldfastError, type Problem } from '../domain/errors.ts';
import type { NewEvent } from '../domain/events.ts';
import { MAX_INVALID_ROUNDS } from '../domain/limits.ts';
import type { Next } from '../domain/steps.ts';
import { nextModelStep, type TurnState } from '../domain/task-state.ts';
import { compact, needsCompaction } from '../model/compaction.ts';
import { buildPrompt, type Prompt, type PromptInputs } from '../model/context.ts';
import { MODEL_ERROR_CODES, ModelError } from '../model/errors.ts';
import { streamReply } from '../model/stream.ts';
import { findImage } from '../store/images.ts';
import type { Change } from '../store/journal.ts';
import { modelOf } from './configured.ts';
import { giveHeadStart } from './head-start.ts';
import { jobNotes, pendingSteers } from './news.ts';
import { setupIn, whatNext } from './position.ts';
import { afterFailure, afterReply, cutReply } from './replies.ts';
import { failTurn, type Step, StepLost } from './step.ts';
import { chargeAncestors } from './subagents.ts';

export async function callModel(step: Step): Promise<Next> {
  for (;;) {
    const move = await step.write((turn) => nextMove(step, turn));
    if (!move) return whatNext(step);
    if (move.crowded) return { next: 'compact' };
    if (move.prompt) return stream(step, move.prompt);
  }
}

/** First whatever the model has yet to be told, and then the claim on the call. */
async function nextMove(
  step: Step,
  turn: TurnState,
): Promise<(Change & { prompt?: Prompt; crowded?: true }) | undefined> {
  if (whatNext(step).next !== 'model') return undefined;
  if (turn.streaming) throw new StepLost('An earlier attempt at this model call did not finish.');

  const { services, record } = step;
  const obstacle = spentLimit(record) ?? keepsErring(turn) ?? (await chargeAncestors(services, record));
  if (obstacle) return { events: failTurn(turn, obstacle) };

  const news = [
    ...(await jobNotes(services, record, turn, { stop: false })),
    ...(await pendingSteers(services, record, turn)),
  ];
  if (news.length > 0) return { events: news };

  const inputs = promptInputs(step);
  const prompt = await buildPrompt(inputs);
  if (needsCompaction(prompt, inputs.model)) return { events: [], crowded: true };
  return { events: [{ type: 'model.started', step: nextModelStep(turn), worker: services.workerId }], prompt };
}

function keepsErring(turn: TurnState): Problem | undefined {
  if (turn.invalid_rounds < MAX_INVALID_ROUNDS) return undefined;
  const message = `The model made only invalid tool calls for ${MAX_INVALID_ROUNDS} rounds in a row. Retry, or use another model.`;
  return { code: 'invalid_tool_calls', message };
}

async function stream(step: Step, prompt: Prompt): Promise<Next> {
  const { services, record } = step;
  const key = nextModelStep(step.turn);
  const said = { text: '', reasoning: '' };
  const steered = new AbortController();
  step.onChange = (turn) => turn.steers.length > 0 && steered.abort();

  let settle: (turn: TurnState) => NewEvent[] | Promise<NewEvent[]>;
  try {
    const reply = await streamReply(modelOf(services.config, record.settings), prompt, {
      signal: AbortSignal.any([step.signal, steered.signal]),
      onText(kind, text) {
        said[kind] += text;
        step.stream({ type: 'model.delta', step: key, turn: step.run.turn, kind, text });
      },
      // Once the model has begun a tool call, a steer waits for the call's result.
      onCall() {
        step.onChange = undefined;
      },
    });
    settle = (turn) => afterReply(step, turn, reply);
  } catch (error) {
    if (error instanceof ModelError) settle = (turn) => afterFailure(turn, error);
    else if (steered.signal.aborted) settle = (turn) => [cutReply(record, turn, said, 'steer')];
    else throw error;
  } finally {
    await services.deltas.close(key);
  }
  await step.write(async (turn) => (turn.streaming === key ? { events: await settle(turn) } : undefined));
  giveHeadStart(step);
  return whatNext(step);
}

export async function compactContext(step: Step): Promise<Next> {
  await step.look();
  step.signal.throwIfAborted();
  const { failures } = step.turn;
  const { context_from } = step.record.state;
  const key = `${nextModelStep(step.turn)}-summary`;
  try {
    const summary = await compact({
      ...promptInputs(step),
      signal: step.signal,
      overflowed: failures?.overflowed ?? false,
    });
    if (!summary) throw tooLong(failures?.last);
    const event: NewEvent = {
      type: 'context.compacted',
      step: key,
      ...summary,
      setup: setupIn(step.task.events) ?? { tools: [] },
    };
    await step.write(() => (step.record.state.context_from === context_from ? { events: [event] } : undefined));
  } catch (error) {
    if (!(error instanceof ModelError)) throw error;
    await step.write((turn) =>
      turn.failures?.count === failures?.count ? { events: afterFailure(turn, error) } : undefined,
    );
  }
  return whatNext(step);
}

const tooLong = (refusal: Problem | undefined): HoldfastError =>
  new HoldfastError(
    MODEL_ERROR_CODES.overflow,
    `The request is too long for the model's context window, and there is nothing left to summarise. ${refusal?.message ?? ''}`.trim(),
  );

function promptInputs({ services, record, task }: Step): PromptInputs {
  return {
    settings: record.settings,
    model: modelOf(services.config, record.settings),
    events: task.events,
    async loadImage(id) {
      const image = await findImage(services.database.pool, record.key, id);
      if (!image) throw new Error(`Image ${id} is not stored`);
      return { ...image.ref, base64: image.bytes.toString('base64') };
    },
  };
}
