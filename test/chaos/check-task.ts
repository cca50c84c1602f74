// What must be true of a task at rest. Each violation starts with its kind.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { JournalEvent } from '../../src/domain/events.ts';
import { MAX_FRUITLESS_RECOVERIES } from '../../src/domain/limits.ts';
import type { Task, ToolPart, Turn } from '../../src/domain/views.ts';
import { readIfPresent } from '../../src/runtime/files.ts';
import { announcement, answerTo, isHeld, lastPlanIn, type PlannedCall, requestFor, roundsOf } from './plans.ts';
import type { User } from './user.ts';

/** All that the API says of a task and of its subagents. */
export interface Dossier {
  task: Task;
  turns: Turn[];
  journal: JournalEvent[];
  subagents: Dossier[];
}

export const family = (dossier: Dossier): Dossier[] => [dossier, ...dossier.subagents];

export const gaveUp = ({ journal }: Dossier) => journal.some(isGivingUp);

const isGivingUp = ({ outcome }) => outcome?.error?.code === 'too_many_recoveries';

export function checkTask(dossier: Dossier, user: User): string[] {
  const violations = [...checkFiles(dossier), ...family(dossier).flatMap((own) => [...checkJournal(own.journal)])];
  // Giving up leaves plans half done and queues paused, so only the checks above apply.
  if (family(dossier).some(gaveUp)) return violations;
  return [...violations, ...checkInputs(dossier, user), ...checkTurns(dossier, user.wary)];
}

function* differences(what: string, actual: unknown[], expected: unknown[]) {
  if (isDeepStrictEqual(actual, expected)) return;
  const at = [...expected, undefined].findIndex((item, index) => item !== actual[index]);
  yield `${what} has ${JSON.stringify(actual[at]) ?? 'nothing'} at ${at}, not ${JSON.stringify(expected[at]) ?? 'nothing'}`;
}

const repeatedIn = (items: string[]) => items.filter((item, index) => items.indexOf(item) < index);

const linesOf = (task: Task, file: string) =>
  (readIfPresent(join(task.workspace.path, file)) ?? '').split('\n').filter(Boolean);

function* checkFiles({ task }: Dossier) {
  // A turn may be cancelled before its workspace is made.
  for (const file of existsSync(task.workspace.path) ? readdirSync(task.workspace.path) : []) {
    if (!/^[\w-]+\.(txt|log)$/.test(file)) yield `leftover: the file ${file}`;
    for (const line of repeatedIn(linesOf(task, file))) yield `effect: "${line}" is in ${file} twice`;
  }
}

const COMMITTED_STEPS = ['model.completed', 'tool.completed', 'context.compacted'];

/** A name for each event that may be committed only once. */
export function uniqueName({ type, step, turn, run, job }): string | undefined {
  if (type === 'model.completed' || type === 'tool.completed') return `${type} of ${step}`;
  if (type === 'run.started') return `${type} of ${turn}/${run}`;
  return type === 'context.noted' || type.startsWith('turn.') ? `${type} of ${job ?? turn}` : undefined;
}

export const committedTwice = (name: string) => `journal: ${name} is there twice`;

function* checkJournal(journal: JournalEvent[]) {
  yield* repeatedIn(journal.flatMap((event) => uniqueName(event) ?? [])).map(committedTwice);

  // A stopping worker may hand a turn over, but must not take it up again and again.
  const runs = journal.filter(({ type, recovery }) => type === 'run.started' && recovery);
  const spinning = runs.find(({ at }, index) => Date.parse(runs[index + 10]?.at) - Date.parse(at) < 500);
  if (spinning) yield `journal: ten recoveries at once after ${spinning.turn}/${spinning.run}`;

  let crashes = 0;
  for (const event of journal) {
    if (event.type === 'turn.started' || COMMITTED_STEPS.includes(event.type)) crashes = 0;
    if (event.type === 'run.started' && event.recovery?.counted) crashes++;
    if (event.type === 'turn.ending' && isGivingUp(event) && crashes < MAX_FRUITLESS_RECOVERIES) {
      yield `ending: gave up after only ${crashes} fruitless recoveries`;
    }
  }
}

/** A steer that comes too late for its turn is the request of the next one. */
function* checkInputs({ task, turns }: Dossier, { plans, steers }: User) {
  const said = turns.flatMap(({ request, parts }) => [request, ...parts.filter(({ type }) => type === 'steer')]);
  const texts = said.map(({ text }) => text);
  yield* differences('input: the list of messages', texts.filter(lastPlanIn), plans.map(requestFor));
  const steered = texts.filter((text) => !lastPlanIn(text));
  yield* differences('input: the list of steers', steered, steers);
  if (task.queued > 0 || task.decisions.length > 0) yield 'input: a message or a decision is still waiting';
}

function* checkTurns(dossier: Dossier, wary: boolean, mayBeCancelled = false) {
  for (const turn of dossier.turns) {
    const plan = lastPlanIn(turn.request.text);
    const cancelled = (plan && isHeld(plan)) || (mayBeCancelled && turn.phase === 'CANCELLED');
    if (turn.phase !== (cancelled ? 'CANCELLED' : 'COMPLETED')) {
      yield `ending: "${turn.request.text}" is ${turn.phase} with ${JSON.stringify(turn.parts.at(-1))}`;
    }
    const parts = turn.parts.filter((part) => part.type === 'tool');
    if (!plan) {
      if (parts.length > 0) yield `transcript: "${turn.request.text}" made calls`;
      continue;
    }
    yield* checkOutline(turn, plan);
    for (const [index, call] of roundsOf(plan).flat().entries()) {
      const part = parts[index];
      if (call.effect) yield* checkEffect(dossier.task, call, part, cancelled);
      if (part) yield* checkResult(call, part, cancelled, wary);
      const child = dossier.subagents.find(({ task }) => task.id === part?.subagent);
      if (child) yield* checkTurns(child, wary, cancelled);
    }
  }
  const spawned = dossier.turns.flatMap(({ parts }) => parts.flatMap(({ subagent }) => subagent ?? []));
  const existing = dossier.subagents.map(({ task }) => task.id);
  yield* differences('transcript: the list of subagents', existing.sort(), spawned.sort());
}

/** Each round's text and calls once and in order, and then the answer. Text that a person cut short is left aside. */
function* checkOutline({ phase, parts }: Turn, plan: string) {
  const cutShort = (index: number) => (parts[index + 1] ? parts[index + 1].type === 'steer' : phase === 'CANCELLED');
  const outline = parts.flatMap((part, index) => {
    if (part.type === 'text') return cutShort(index) ? [] : part.text;
    return part.type === 'tool' ? part.name : [];
  });
  const rounds = roundsOf(plan).flatMap((calls, round) => [
    announcement(plan, round),
    ...calls.map(({ name }) => name),
  ]);
  const expected = phase === 'CANCELLED' ? rounds.slice(0, outline.length) : [...rounds, answerTo(plan)];
  yield* differences(`transcript: ${plan}`, outline, expected);
}

function* checkEffect(task: Task, call: PlannedCall, part: ToolPart | undefined, cancelled: boolean) {
  const { file, line } = call.effect;
  const status = part?.status ?? 'never made';
  const mayHaveBeenStopped = status === 'cancelled' || (cancelled && status === 'ok' && call.arguments.background);
  const happened = linesOf(task, file).includes(line);
  if (mayHaveBeenStopped || happened === (status === 'ok')) return;
  yield `effect: "${line}" is ${happened ? 'in' : 'missing from'} ${file}, but its call is ${status}`;
}

function* checkResult(call: PlannedCall, { step, name, status, output, decision }: ToolPart, cancelled, wary) {
  const approved = decision?.answer?.approve;
  // A cancel may find a background job over before its start was reported, and then gives the job's own output.
  const wasOver = cancelled && call.arguments.background && output === `${call.effect?.line}\n`;
  const asExpected =
    approved === false ? status === 'denied' : status === 'ok' && (wasOver || call.output.test(output));
  if (!asExpected && !(cancelled && status === 'cancelled')) {
    yield `result: ${name} ${step} is ${status} with ${JSON.stringify(output)}`;
  }
  if (wary && name === 'shell' && status === 'ok' && !approved) yield `result: ${step} ran without approval`;
}
