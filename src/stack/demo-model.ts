// The model that `holdfast up` serves when no provider is set. It keeps no state: each request shows how far the
// turn has got, so a call that is made again after a crash gets the same answer.
import { setTimeout as sleep } from 'node:timers/promises';
import { headline } from '../domain/content.ts';
import { type ChatMessage, type Script, type ScriptedReply, textOf } from './scripted-model.ts';

const LABEL = `---

*This is \`demo\`, a fixed script and not a real model. For a real one, set \`OPENAI_BASE_URL\`, \`OPENAI_API_KEY\` and \
\`HOLDFAST_MODEL\` in \`.env\`, then start Holdfast again.*`;

const PATH = 'primes.sh';
const COMMAND = `sh ${PATH}`;
const SCRIPT = `#!/bin/sh
# Prints the first ten primes, and their sum.
found=0 sum=0 n=1
while [ "$found" -lt 10 ]; do
  n=$((n + 1)) d=2
  while [ $((n % d)) -ne 0 ]; do d=$((d + 1)); done
  [ "$d" -eq "$n" ] || continue
  found=$((found + 1)) sum=$((sum + n))
  printf '%s ' "$n"
done
printf '\\nSum: %s\\n' "$sum"
`;

const ASKS_FOR_SCRIPT = /\b(script|run|write|execute|again)\b/i;
const NOT_OK = /^\[(error|denied|cancelled|unknown)\] /;
const WORD_PAUSE_MS = 10;

export const demoScript: Script = ({ body, tools, summarising }) => {
  if (summarising) return `The user tried the demo model, which writes ${PATH} and runs it on request.`;
  const { request, steer, results } = currentTurn(body.messages);
  const aside = steer ? `\n\nYour message "${headline(steer)}" arrived, but a script cannot change its course.` : '';
  const [written, ran] = results;

  if (written === undefined) {
    if (!request) return answer(INVITATION);
    if (!ASKS_FOR_SCRIPT.test(request)) return answer(`You said: "${headline(request, 200)}"\n\n${INVITATION}`);
    if (!tools.includes('write') || !tools.includes('shell')) return answer(NO_TOOLS);
    return {
      text: "I'll write a small script.",
      calls: [{ name: 'write', arguments: { path: PATH, content: SCRIPT } }],
    };
  }
  if (NOT_OK.test(written)) return answer(setback(`write \`${PATH}\``, written) + aside);
  if (ran === undefined)
    return { text: "Now I'll run it.", calls: [{ name: 'shell', arguments: { command: COMMAND } }] };
  return answer((NOT_OK.test(ran) ? setback(`run \`${COMMAND}\``, ran) : success(ran)) + aside);
};

const INVITATION = 'I know only one job. Ask me to **write a script and run it**, and I will do so with real tools.';

const NO_TOOLS = 'I would write a script and run it, but this task does not give me the `write` and `shell` tools.';

const success = (output: string) => `I wrote \`${PATH}\`, which finds the first ten primes, and ran it. It printed:

${fenced(output)}

- **The file is real.** It is in this task's workspace.
- **The work is durable.** Had the worker died on the way, another would have gone on, without running the command twice.`;

function setback(action: string, result: string): string {
  const outcome = result.startsWith('[denied]')
    ? `I was not allowed to ${action}`
    : `I tried to ${action}, without success`;
  return `${outcome}, so I stopped there:\n\n${fenced(result.replace(NOT_OK, ''))}`;
}

/** The fence is longer than any run of backticks in the text. */
function fenced(text: string): string {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}text\n${text.trim()}\n${fence}`;
}

async function* answer(text: string): Extract<ScriptedReply, AsyncIterable<unknown>> {
  for (const word of `${text}\n\n${LABEL}`.split(/(?<=\s)(?=\S)/)) {
    yield word;
    await sleep(WORD_PAUSE_MS);
  }
}

/** What has happened since the last final answer, or since a turn that was left unfinished. */
function currentTurn(messages: ChatMessage[]): { request: string; steer?: string; results: string[] } {
  const endsTurn = (message: ChatMessage) =>
    message.role === 'assistant' ? textOf(message).endsWith(LABEL) : textOf(message).startsWith('<notice>\nThat turn');
  const turn = messages.slice(messages.findLastIndex(endsTurn) + 1);
  const texts = (wanted: ChatMessage['role']) => turn.filter(({ role }) => role === wanted).map(textOf);
  const said = texts('user').filter((text) => !text.startsWith('<notice>'));
  const results = texts('tool');
  return { request: said.join('\n'), steer: said.slice(1).at(-1), results };
}
