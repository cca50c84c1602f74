// The work that every contender is given, as the scripted provider deals it out and checks it.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Script } from '../../src/stack/scripted-model.ts';
import type { Running } from './contender.ts';

export const MODEL_MS = 200;
export const TOOL_MS = 50;
const FILES = 200;
const TOOL_ANSWER = 'finished';

export interface Call {
  name: string;
  arguments: Record<string, unknown>;
  /** A part of the right result. */
  expected: string;
}

/** Is asked at each model request, with the number of rounds done. No call means that the task is to end. */
export type Plan = (done: number) => Call | undefined | Promise<Call | undefined>;

/** 2 KB each. They differ and do not compress, so that no store gains from the benchmark's repetition. */
const texts = Array.from({ length: FILES }, (_, file) =>
  createHash('shake256', { outputLength: 1512 }).update(`${file}`).digest('base64').replace(/.{63}/g, '$&\n'),
);

export function writeFiles(folder: string): void {
  for (const [file, text] of texts.entries()) writeFileSync(join(folder, `${file}.txt`), text);
}

export const read = (round: number): Call => ({
  name: 'read',
  arguments: { path: `${round % FILES}.txt` },
  expected: texts[round % FILES].slice(-64, -1),
});

export const shell = (command: string): Call => ({
  name: 'shell',
  arguments: { command: `${command}; echo ${TOOL_ANSWER}` },
  expected: TOOL_ANSWER,
});

export const lookup: Call = { name: 'lookup', arguments: {}, expected: TOOL_ANSWER };

export async function startLookupEndpoint() {
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    request.resume().on('end', () => sleep(TOOL_MS).then(() => response.end(TOOL_ANSWER)));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

const tasks = new Map<string, { plan: Plan; calls: Call[]; ended?: boolean }>();

/** Resolves when the system has carried the plan out to its end. */
export async function perform(system: Running, plan: Plan): Promise<void> {
  const id = randomUUID();
  tasks.set(id, { plan, calls: [] });
  await system.run(id, id);
  if (!tasks.get(id).ended) throw new Error('A task ended before its work was done');
}

export const script: Script = async ({ body, lastUser, results }) => {
  const task = tasks.get(lastUser);
  const done = results.length;
  if (done > 0 && !results[done - 1].includes(task.calls[done - 1].expected)) {
    throw new Error(`Round ${done} gave the wrong result: ${results[done - 1]}`);
  }
  const call = await task.plan(done);
  task.calls[done] = call;
  task.ended = !call;
  if (body.stream) return call ? { calls: [call] } : 'Done.';
  // A reply with a status is sent whole, as JSON.
  return { status: 200, error: completion(call) };
};

function completion(call?: Call) {
  const asked = call && { name: call.name, arguments: JSON.stringify(call.arguments) };
  const message = asked
    ? { role: 'assistant', content: null, tool_calls: [{ id: randomUUID(), type: 'function', function: asked }] }
    : { role: 'assistant', content: 'Done.' };
  const choices = [{ index: 0, message, finish_reason: call ? 'tool_calls' : 'stop' }];
  return { id: randomUUID(), object: 'chat.completion', model: 'scripted', choices };
}
