import type { ModelConfig } from '../domain/config.ts';
import { saidIn } from '../domain/content.ts';
import type { Usage } from '../domain/views.ts';
import { type CompactionPlan, planCompaction, roomForMessages } from './compaction-plan.ts';
import type { Prompt } from './context.ts';
import { type Conversation, isSummarisable, type Journal, readConversation } from './conversation.ts';
import { summarise } from './summariser.ts';
import { clip } from './tokens.ts';

export interface Compaction {
  summary: string;
  keep_from: number;
  usage?: Usage;
}

/** Parts a summary from the quoted input. The next compaction of the same turn finds the input again by it. */
const INPUT_HEADING = '\n\n## What the user said in the turn under way at that point, word for word\n\n';

export const needsCompaction = ({ compactable, estimatedTokens, fixedTokens }: Prompt, model: ModelConfig): boolean =>
  compactable && estimatedTokens - fixedTokens > roomForMessages(model, fixedTokens);

/** Summarises the older part of the conversation. Undefined when nothing can be compacted. */
export async function compact(
  inputs: Journal & { signal: AbortSignal; overflowed: boolean },
): Promise<Compaction | undefined> {
  const { model, events, signal, overflowed } = inputs;
  const conversation = readConversation(inputs);
  const plan = planCompaction(conversation, model, overflowed);
  if (!plan) return undefined;

  const earlier = conversation.compaction?.summary ?? '';
  const { text, usage } = await summarise({
    model,
    earlier,
    entries: plan.dropped,
    tokens: plan.summaryTokens,
    signal,
  });
  const input = quoteInput(conversation, plan);
  return {
    summary: text.replaceAll(INPUT_HEADING.trim(), '') + (input && INPUT_HEADING + input),
    keep_from: plan.firstKept?.event.seq ?? (events.at(-1)?.seq ?? 0) + 1,
    ...(usage && { usage }),
  };
}

/** The turn's request and steers are never left to a summariser's judgement. */
function quoteInput(conversation: Conversation, { dropped, requestTokens }: CompactionPlan): string {
  const { compaction, turn } = conversation;
  const summary = compaction && compaction.turn === turn ? compaction.summary : '';
  const heading = summary.indexOf(INPUT_HEADING);
  const quoted = heading < 0 ? [] : [summary.slice(heading + INPUT_HEADING.length)];
  for (const entry of dropped) {
    if (entry.kind === 'user' && !isSummarisable(entry, conversation)) quoted.push(saidIn(entry.content).text);
  }
  return clip(quoted.join('\n\n'), requestTokens);
}
