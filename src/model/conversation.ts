// Reads a task's journal as the conversation that the model sees, and measures it against the window.
import type { ModelConfig } from '../domain/config.ts';
import type { EventOf, JournalEvent, Setup } from '../domain/events.ts';
import type { TaskSettings } from '../domain/task-settings.ts';
import type { ToolSpec } from '../domain/tools.ts';
import * as entry from './entries.ts';
import { setupChanges, systemPrompt } from './system-prompt.ts';
import { sumTokens, tokensIn } from './tokens.ts';

export interface Journal {
  settings: TaskSettings;
  model: ModelConfig;
  /** In order, from the latest compaction's `keep_from` on. */
  events: JournalEvent[];
}

export interface Conversation {
  system: string;
  tools: ToolSpec[];
  compaction?: EventOf<'context.compacted'>;
  /** The compaction's summary, as it is shown. */
  summary?: entry.Said;
  entries: entry.Entry[];
  /** The turn under way. */
  turn?: string;
  /** The system prompt and the tools, which no compaction shrinks. */
  fixedTokens: number;
  /** All of it, corrected by the provider's last count. */
  tokens: number;
}

const NO_SETUP: Setup = { tools: [] };

export function readConversation({ settings, model, events }: Journal): Conversation {
  const compaction = events.findLast((event) => event.type === 'context.compacted');
  const setups = events.filter((event) => event.type === 'context.configured');
  const changed = setups.filter(({ seq }) => seq > (compaction?.seq ?? -1));
  const first = compaction?.setup ?? changed[0]?.setup ?? NO_SETUP;
  const { tools } = changed.at(-1)?.setup ?? first;

  const system = entry.sendable(systemPrompt(settings, first));
  const summary = compaction && summaryEntry(compaction);
  const entries = readEntries(events, model, first, compaction);
  const fixedTokens = tokensIn(system) + tokensInTools(tools);
  const estimate = fixedTokens + (summary?.tokens ?? 0) + sumTokens(entries);
  const tokens = corrected(estimate, entries, compaction);
  const turn = (events.findLast(({ type }) => type === 'turn.started') ?? compaction)?.turn;
  return { system, tools, compaction, summary, entries, turn, fixedTokens, tokens };
}

const tokensInTools = entry.memoised((tools: ToolSpec[]) =>
  tokensIn(JSON.stringify(tools.map(({ name, description, parameters }) => ({ name, description, parameters })))),
);

const summaryEntry = entry.memoised((event: EventOf<'context.compacted'>) =>
  entry.notice(event, `This summary replaces the earlier part of the conversation. Go on from it.\n\n${event.summary}`),
);

function readEntries(
  events: JournalEvent[],
  { context_tokens }: ModelConfig,
  firstSetup: Setup,
  compaction: Conversation['compaction'],
): entry.Entry[] {
  const results = new Map<string, entry.Result>();
  for (const event of events) {
    if (event.type === 'tool.completed') results.set(event.step, entry.resultOf(event, context_tokens));
  }

  const entries: entry.Entry[] = [];
  let setup = firstSetup;
  let ending: EventOf<'turn.ended'> | undefined;
  for (const event of events) {
    if (event.seq < (compaction?.keep_from ?? 0)) continue;
    switch (event.type) {
      case 'turn.started':
        entries.push(...unfinished(ending), entry.userEntry(event));
        ending = undefined;
        break;
      case 'turn.ended':
        ending = event;
        break;
      case 'steer.applied':
        entries.push(entry.userEntry(event));
        break;
      case 'context.noted':
        entries.push(entry.notedEntry(event, context_tokens));
        break;
      case 'context.configured': {
        if (event.seq < (compaction?.seq ?? 0)) break;
        const changes = setupChanges(setup, event.setup);
        if (changes) entries.push(entry.notice(event, changes));
        setup = event.setup;
        break;
      }
      case 'model.completed': {
        const round = entry.roundEntry(event, results);
        if (round) entries.push(round);
        break;
      }
    }
  }
  return entries;
}

/** Said only once another turn follows: a failed turn that is retried goes on as if nothing had happened. */
function unfinished(ending: EventOf<'turn.ended'> | undefined): entry.Said[] {
  if (!ending || ending.outcome.phase === 'COMPLETED') return [];
  const { outcome } = ending;
  const why = outcome.phase === 'FAILED' ? `failed (${outcome.error.code})` : 'was stopped by the user';
  return [entry.notice(ending, `That turn ${why} before it was finished. Take it up again only if asked.`)];
}

/**
 * Puts the provider's count of the last request in place of its estimate. A count far below the estimate is not
 * believed: some servers leave out what they had cached, or silently drop what does not fit.
 */
function corrected(estimate: number, entries: entry.Entry[], compaction: Conversation['compaction']): number {
  const index = entries.findLastIndex(({ event }) => event.type === 'model.completed' && event.usage);
  const event = entries[index]?.event;
  if (event?.type !== 'model.completed' || event.seq < (compaction?.seq ?? 0)) return estimate;
  const counted = event.usage?.input_tokens ?? 0;
  const since = sumTokens(entries.slice(index));
  return counted >= (estimate - since) / 2 ? counted + since : estimate;
}

/** Whether a summary may stand in for this entry: what the user said in this turn is kept in any case. */
export const isSummarisable = ({ kind, event }: entry.Entry, { turn }: Conversation): boolean =>
  kind !== 'user' || event.turn !== turn;
