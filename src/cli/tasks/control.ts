// The commands that change a task and return at once.
import { type Decision, type DecisionAnswer, HoldfastError, isActive, type Task } from '../../client/index.ts';
import { questionsOf } from '../../domain/answers.ts';
import { headline } from '../../domain/content.ts';
import { interpret } from '../terminal/decisions.ts';
import { harmless, plural, printJson } from '../terminal/text.ts';
import { apiClient, type CommonFlags, userName } from './api.ts';
import { servingFolderOf } from './folder.ts';
import { type FollowFlags, resume } from './follow.ts';
import { type InputFlags, readInput, readStdin } from './input.ts';

type ControlFlags = FollowFlags & { follow?: boolean };
type DecisionFlags = ControlFlags & { decision?: string };

export async function steer(id: string, words: string[], flags: ControlFlags & InputFlags): Promise<void> {
  const input = await readInput(words, flags);
  const client = apiClient(flags);
  const task = await client.get(id);
  const summary = isActive(task.phase) ? 'Your message joins the running turn.' : 'Your message starts a new turn.';
  return change(task, flags, () => client.steer(id, input), summary);
}

export function approve(id: string, flags: DecisionFlags & { remember?: boolean }): Promise<void> {
  return decide(id, flags, ['approval'], 'Approved', () => ({ approve: true, remember: flags.remember }));
}

export function deny(id: string, words: string[], flags: DecisionFlags): Promise<void> {
  return decide(id, flags, ['approval'], 'Denied', () => ({ approve: false, reason: words.join(' ') || undefined }));
}

export async function answer(id: string, given: string[], flags: DecisionFlags & { error?: boolean }): Promise<void> {
  const words = given.length > 0 || process.stdin.isTTY ? given : [(await readStdin()).trimEnd()];
  return decide(id, flags, ['question', 'client_tool'], 'Answered', (decision) => {
    const whole = words.join(' ');
    if (decision.kind === 'client_tool') return flags.error ? { error: whole } : { output: whole };
    const questions = questionsOf(decision);
    const replies = questions.length === 1 && whole ? [whole] : words.filter(Boolean);
    if (replies.length !== questions.length) {
      const list = questions.map(({ text }) => `\n  ${harmless(text)}`).join('');
      throw new HoldfastError('invalid_request', `Give ${plural(questions.length, 'answer')}, each in quotes:${list}`);
    }
    return { answers: questions.map((question, index) => interpret(question, replies[index] ?? '')) };
  });
}

export async function cancel(id: string, flags: CommonFlags): Promise<void> {
  const client = apiClient(flags);
  const before = await client.get(id);
  // A local task's commands can only be stopped from its own machine.
  const task = await servingFolderOf(before, flags, async () => {
    const cancelling = await client.cancel(id);
    return client.wait(id, { signal: AbortSignal.timeout(CANCEL_PATIENCE_MS) }).catch(() => cancelling);
  });
  if (!isActive(before.phase)) return report(task, flags, `Nothing to cancel: ${id} is ${task.phase}.`);
  report(
    task,
    flags,
    isActive(task.phase) ? `${id} will stop as soon as a worker sees to it.` : `${id} is ${task.phase}.`,
  );
}

export async function rewind(
  id: string,
  turn: string | undefined,
  flags: CommonFlags & { all?: boolean },
): Promise<void> {
  const client = apiClient(flags);
  if (turn && flags.all) throw new HoldfastError('invalid_request', 'Give either a turn or --all.');
  const from = flags.all ? undefined : (turn ?? (await client.get(id)).turn);
  const task = await client.rewind(id, { turn: from });
  const dropped = turn ? `${turn} and every later turn` : flags.all ? 'every turn' : 'the latest turn';
  report(task, flags, `Dropped ${dropped}. Files and other effects stay as they are.`);
}

export async function remove(ids: string[], flags: CommonFlags): Promise<void> {
  const client = apiClient(flags);
  for (const id of ids) {
    await servingFolderOf(await client.get(id), flags, () => client.delete(id));
    if (!flags.json) console.log(`Deleted ${id}.`);
  }
  if (flags.json) printJson({ deleted: ids });
}

const CANCEL_PATIENCE_MS = 10_000;

async function decide(
  id: string,
  flags: DecisionFlags,
  kinds: Decision['kind'][],
  verb: string,
  answerTo: (decision: Decision) => DecisionAnswer,
): Promise<void> {
  const client = apiClient(flags);
  const task = await client.get(id);
  const decision = pickDecision(task, kinds, flags.decision);
  const body = { ...answerTo(decision), by: userName() };
  return change(task, flags, () => client.decide(id, decision.id, body), `${verb} ${describe(decision)}`);
}

function pickDecision(task: Task, kinds: Decision['kind'][], wanted: string | undefined): Decision {
  const [decision, ...others] = task.decisions.filter(({ id, kind }) => kinds.includes(kind) && id === (wanted ?? id));
  if (decision && others.length === 0) return decision;
  const problem = decision
    ? 'Several decisions are pending. Name one with --decision:'
    : `${task.id} is ${task.phase} and has no pending ${kinds.join(' or ')}${wanted ? ` "${wanted}"` : ''}.`;
  const pending = task.decisions.map((each) => `\n  ${each.id}  ${each.kind}  ${describe(each)}`).join('');
  throw new HoldfastError('invalid_request', problem + pending);
}

const describe = (decision: Decision): string =>
  headline(`${decision.name} ${JSON.stringify(decision.arguments)}`, 120);

async function change(task: Task, flags: ControlFlags, act: () => Promise<Task>, summary: string): Promise<void> {
  return flags.follow ? resume(task, flags, act) : report(await act(), flags, summary);
}

const report = (task: Task, { json }: CommonFlags, summary: string): void =>
  json ? printJson(task) : console.log(summary);
