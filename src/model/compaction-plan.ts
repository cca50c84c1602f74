// Decides when a conversation is compacted, and where it is cut.
import type { ModelConfig } from '../domain/config.ts';
import { type Conversation, isSummarisable } from './conversation.ts';
import type { Entry } from './entries.ts';
import { sumTokens } from './tokens.ts';

/** Shares of the room for messages. Together they leave space, so that the next compaction is not due at once. */
const RECENT_SHARE = 0.2;
const LAST_ENTRY_SHARE = 0.45;
const SUMMARY_SHARE = 0.15;
const REQUEST_SHARE = 0.3;

const MAX_RECENT_TOKENS = 20_000;
const MIN_SUMMARY_TOKENS = 150;
const MAX_SUMMARY_TOKENS = 6000;
const MIN_REQUEST_TOKENS = 300;

export interface CompactionPlan {
  dropped: Entry[];
  /** Absent when nothing is kept. */
  firstKept?: Entry;
  summaryTokens: number;
  /** For the turn's request and steers, word for word. */
  requestTokens: number;
}

/** How large a prompt may grow and still leave the model room to answer. */
export function promptLimit({ context_tokens, params }: ModelConfig): number {
  const maxOutput = Number(params?.max_completion_tokens ?? params?.max_tokens) || 0;
  return context_tokens - Math.max(context_tokens / 5, Math.min(maxOutput, context_tokens / 2));
}

/** Where the tools alone nearly fill the window, some room is granted anyway: compacting every round would not help. */
export const roomForMessages = (model: ModelConfig, fixedTokens: number): number =>
  Math.max(promptLimit(model) - fixedTokens, model.context_tokens / 5);

/** Undefined when there is nothing to summarise. Every plan drops something, so compaction cannot loop. */
export function planCompaction(
  conversation: Conversation,
  model: ModelConfig,
  overflowed: boolean,
): CompactionPlan | undefined {
  const { entries, summary, fixedTokens, tokens } = conversation;
  const oldest = entries.findIndex((entry) => isSummarisable(entry, conversation));
  if (oldest < 0) return undefined;

  // In the entries' own estimated tokens. After an overflow, all that is known of the window is that this is too much.
  const estimated = sumTokens(entries) + (summary?.tokens ?? 0);
  const shareThatFits = roomForMessages(model, fixedTokens) / Math.max(1, tokens - fixedTokens);
  const room = estimated * Math.min(shareThatFits, overflowed ? 0.7 : 1);
  const cut = Math.max(oldest + 1, startOfRecent(conversation, room));
  return {
    dropped: entries.slice(0, cut),
    firstKept: entries[cut],
    summaryTokens: Math.min(MAX_SUMMARY_TOKENS, Math.max(MIN_SUMMARY_TOKENS, room * SUMMARY_SHARE)),
    requestTokens: Math.max(MIN_REQUEST_TOKENS, room * REQUEST_SHARE),
  };
}

/** Input that has had no reply yet always stays, and the entry before it if that is at all possible. */
function startOfRecent(conversation: Conversation, room: number): number {
  const { entries } = conversation;
  const last = entries.findLastIndex((entry) => isSummarisable(entry, conversation));
  let tokens = sumTokens(entries.slice(last));
  if (tokens > room * LAST_ENTRY_SHARE) return last + 1;

  const budget = Math.min(MAX_RECENT_TOKENS, room * RECENT_SHARE);
  const lastDropped = entries.slice(0, last).findLastIndex((entry) => {
    tokens += entry.tokens;
    return tokens > budget;
  });
  return lastDropped + 1;
}
