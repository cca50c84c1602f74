// Shows what a task is waiting for, and reads a person's answer.
import type { Decision, DecisionAnswer } from '../../client/index.ts';
import { type Question, questionsOf } from '../../domain/answers.ts';
import { exact, harmless, paint } from './text.ts';

export type Ask = (prompt: string) => Promise<string>;

const TITLES = { approval: 'Approval needed', question: 'A question', client_tool: 'A tool call for you to answer' };

/** Nothing is abridged here: a person must see all of what they allow. */
export function decisionView(decision: Decision): string {
  const { kind, name, subagent, reason } = decision;
  const title = TITLES[kind] + (subagent ? ` (from subagent ${subagent})` : '');
  if (kind === 'question') return boxed(title, questionsOf(decision).flatMap(questionLines));
  const args = Object.entries(decision.arguments).map(([key, value]) => {
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    return `${paint('dim', `${exact(key)}:`)} ${exact(text).replaceAll('\n', '\n  ')}`;
  });
  return boxed(`${title}: ${exact(name)}`, [...args, ...(reason ? [paint('yellow', harmless(reason))] : [])]);
}

export function howToAnswer(task: string, decision: Decision): string {
  const which = `${task} --decision ${decision.id}`;
  if (decision.kind === 'approval') return `  holdfast approve ${which}\n  holdfast deny ${which}`;
  const answers = decision.kind === 'question' ? questionsOf(decision).map(() => '"ANSWER"') : ['"OUTPUT"'];
  return `  holdfast answer ${which} ${answers.join(' ')}`;
}

export async function askFor(decision: Decision, ask: Ask): Promise<DecisionAnswer> {
  if (decision.kind === 'approval') return askApproval(decision, ask);
  const questions = questionsOf(decision);
  const answers = [];
  for (const [index, question] of questions.entries()) {
    const label = questions.length > 1 ? `Answer ${index + 1} of ${questions.length}` : 'Your answer';
    const hint = question.multiple ? 'numbers such as 1,3, or your own words' : 'a number, or your own words';
    let reply = '';
    while (!reply) reply = (await ask(`${label}${question.options?.length ? ` (${hint})` : ''}: `)).trim();
    answers.push(interpret(question, reply));
  }
  return { answers };
}

/** Numbers pick options, unless the reply is itself one of the options. */
export function interpret({ options = [], multiple }: Question, reply: string): string | string[] {
  const picked = reply.split(/[\s,]+/).map((word) => (/^\d+$/.test(word) ? options[Number(word) - 1] : undefined));
  const byNumber = !options.includes(reply) && picked.every((option) => option !== undefined);
  if (multiple) return byNumber ? picked : [reply];
  return (byNumber && picked.length === 1 && picked[0]) || reply;
}

async function askApproval({ permissions = [] }: Decision, ask: Ask): Promise<DecisionAnswer> {
  const always = permissions.length > 0 ? `, [a]lways allow ${exact(permissions.join(' and '))} in this task` : '';
  while (true) {
    const reply = (await ask(`Allow? [y]es, [n]o${always}: `)).trim().toLowerCase();
    if (['y', 'yes'].includes(reply)) return { approve: true };
    if (always && ['a', 'always'].includes(reply)) return { approve: true, remember: true };
    if (['n', 'no'].includes(reply)) {
      return { approve: false, reason: (await ask('Tell the agent why (optional): ')).trim() || undefined };
    }
  }
}

const questionLines = ({ text, options = [] }: Question): string[] => [
  paint('bold', harmless(text)),
  ...options.map((option, index) => `  ${paint('cyan', `${index + 1}`)} ${harmless(option)}`),
];

function boxed(title: string, body: string[]): string {
  const edge = (char: string) => paint('yellow', char);
  const lines = body.flatMap((text) => text.split('\n')).map((line) => `${edge('│')} ${line}`);
  return ['', `${edge('╭')} ${paint(['yellow', 'bold'], title)}`, ...lines, edge('╰')].join('\n');
}
