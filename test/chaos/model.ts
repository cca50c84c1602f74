// The model keeps nothing between requests: it reads its plan and its place from the conversation. A call that
// is made again gets the same reply, and a conversation that has lost or gained a round goes visibly wrong.
import { setTimeout as sleep } from 'node:timers/promises';
import { type ChatMessage, type Script, textOf } from '../../src/stack/scripted-model.ts';
import { checkRequest } from '../support/check-request.ts';
import type { Dice } from './dice.ts';
import { announcement, answerTo, isHeld, LAST_JOB, lastPlanIn, roundsOf } from './plans.ts';

const WORD_MS = 25;

/** A few rounds fill this window, beside the system prompt and the tools. */
export const smallModel = (base_url: string) => ({ models: { scripted: { base_url, context_tokens: 4000 } } });

/** With `mishaps`, some requests are refused and some replies break off. */
export function planFollower(report: (violation: string) => void, mishaps?: Dice): Script {
  return ({ body, summarising }) => {
    const problem = checkRequest(body);
    if (problem) report(`request: ${problem}`);
    if (mishaps?.chance(0.03)) return { status: mishaps.chance(0.5) ? 429 : 503 };

    const conversation = body.messages.map(transcribe).join('\n');
    const reply = summarising ? { text: summaryOf(conversation) } : nextReply(conversation);
    return stream(reply, mishaps?.chance(0.02));
  };
}

/** As Holdfast writes a conversation out for a summary. */
const transcribe = (message: ChatMessage) => textOf(message) + (message.tool_calls ? '\nAgent called' : '');

/** A round counts once its calls were made: a steer may cut a reply off just before them. */
const lastRoundIn = (conversation: string) =>
  [...conversation.matchAll(/round (\d+) of ([\w-]+)\.\nAgent called/g)].at(-1);

const lastJobIn = (conversation: string) => [...conversation.matchAll(/Started (job_\w+)/g)].at(-1);

const summaryOf = (conversation: string) =>
  ['So far:', lastRoundIn(conversation)?.[0], lastJobIn(conversation)?.[0]].join('\n');

function nextReply(conversation: string) {
  const plan = lastPlanIn(conversation);
  if (!plan) return { text: 'Noted.' };
  const [, lastRound, lastPlan] = lastRoundIn(conversation) ?? [];
  const round = lastPlan === plan ? Number(lastRound) + 1 : 0;
  const calls = roundsOf(plan)[round]?.map(({ name, arguments: given }) => ({
    name,
    arguments: JSON.stringify(given).replace(LAST_JOB, lastJobIn(conversation)?.[1] ?? ''),
  }));
  return calls ? { text: announcement(plan, round), calls } : { text: answerTo(plan), endless: isHeld(plan) };
}

async function* stream({ text, calls = [], endless = false }, breaksOff = false) {
  for (const word of text.split(/(?<= )/)) {
    yield word;
    await sleep(WORD_MS);
  }
  if (breaksOff) throw new Error('The connection is cut.');
  while (endless) yield await sleep(10 * WORD_MS, ' And so on.');
  yield { calls };
}
