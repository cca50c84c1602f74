// What tests do with tasks, over the real API.
import { fold, Holdfast } from '../../src/client/index.ts';
import { isActive } from '../../src/domain/phases.ts';
import type { Script, ScriptedRequest } from '../../src/stack/scripted-model.ts';
import { textOf } from '../../src/stack/scripted-model.ts';
import { checkRequest } from './check-request.ts';
import { until } from './wait.ts';

export const clientOf = ({ url, apiKey }: { url: string; apiKey: string }) => new Holdfast({ url, apiKey });

/** A reply that calls one tool. */
export const call = (name: string, args: Record<string, unknown> = {}) => ({ calls: [{ name, arguments: args }] });

/** A reply that makes several calls in one round. */
export const together = (...replies: ReturnType<typeof call>[]) => ({ calls: replies.flatMap(({ calls }) => calls) });

/** A promise that a test resolves when it is ready for a script to go on. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

/** Streams `text` and then stays open until `rest` gives the remainder, or for good. */
export async function* holding(text: string, rest: Promise<string> = new Promise(() => {})) {
  yield text;
  yield await rest;
}

type Reply = Awaited<ReturnType<Script>> | Script;

/**
 * Lets the tests of one stack each script their own task. A scene is found by its `input`, wherever that
 * stands in the conversation. A request that a strict provider would refuse fails the task.
 */
export function scenes() {
  const byInput = new Map<string, Script>();
  return {
    script: ((request) => {
      const problem = checkRequest(request.body);
      if (problem) throw new Error(problem);
      const texts = request.body.messages.filter(({ role }) => role === 'user').map(textOf);
      const scene = byInput.get(/scene-\d+/.exec(texts.join())?.[0] ?? '');
      return scene ? scene(request) : 'Done.';
    }) satisfies Script,

    /** Gives the replies in order, one for each request; the last one repeats. */
    add(...replies: Reply[]) {
      const input = `scene-${byInput.size + 1}`;
      const requests: ScriptedRequest[] = [];
      byInput.set(input, (request) => {
        const reply = replies[Math.min(requests.push(request), replies.length) - 1] as Reply;
        return typeof reply === 'function' ? reply(request) : reply;
      });
      return { input, requests };
    },
  };
}

export const ended = (client: Holdfast, id: string, timeoutMs?: number) =>
  until(
    async () => {
      const task = await client.get(id);
      return !isActive(task.phase) && task;
    },
    `task ${id} to end`,
    timeoutMs,
  );

export const pendingDecision = (client: Holdfast, id: string) =>
  until(async () => (await client.get(id)).decisions[0], `a decision of task ${id}`);

export const lastTurn = async (client: Holdfast, id: string) => (await client.turns(id)).data.at(-1);

export const toolParts = async (client: Holdfast, id: string) =>
  (await lastTurn(client, id)).parts.filter(({ type }) => type === 'tool');

/** Waits until the latest turn has a part that `matches`. */
export const partWhere = (client: Holdfast, id: string, matches: (part) => unknown) =>
  until(async () => (await lastTurn(client, id))?.parts.find(matches), `a part of task ${id}`);

/** Follows a task as a front end would, keeping every event and the folded turns. */
export function watch(client: Holdfast, id: string) {
  const stop = new AbortController();
  const watcher = { events: [], turns: [], stop: () => stop.abort() };
  (async () => {
    for await (const event of client.events(id, { signal: stop.signal })) {
      watcher.events.push(structuredClone(event));
      watcher.turns = fold(watcher.turns, event);
    }
  })().catch((error) => {
    if (!stop.signal.aborted) throw error;
  });
  return watcher;
}

/** The parts of the latest turn, a line each, for tests that care about order. */
export const outline = async (client: Holdfast, id: string) =>
  (await lastTurn(client, id)).parts.map(
    (part) => `${part.type}: ${part.text ?? part.code ?? `${part.name} ${part.status}`}`,
  );

/** A command that runs until the test puts a file named `go` in the workspace. */
export const UNTIL_GO = 'until [ -e go ]; do sleep 0.02; done';
