import type { ToolPart } from '../../client/index.ts';
import type { Question } from '../../domain/answers.ts';
import { SUBJECT_ARGUMENTS } from '../../domain/subjects.ts';
import { asText } from '../format.ts';
import type { IconName } from '../ui/Icon.tsx';

export type Call = Pick<ToolPart, 'name' | 'arguments'>;

/** How each built-in tool is introduced. */
const BUILT_IN = new Map<string, { icon: IconName; verb: string }>([
  ['shell', { icon: 'terminal', verb: 'Shell' }],
  ['job', { icon: 'terminal', verb: 'Job' }],
  ['read', { icon: 'file', verb: 'Read' }],
  ['write', { icon: 'pencil', verb: 'Write' }],
  ['edit', { icon: 'pencil', verb: 'Edit' }],
  ['list', { icon: 'folder', verb: 'List' }],
  ['search', { icon: 'search', verb: 'Search' }],
  ['ask_user', { icon: 'person', verb: 'Ask' }],
  ['spawn_agent', { icon: 'fork', verb: 'Delegate' }],
]);

/** `shown` names the arguments that the subject is made of. */
export function describeCall(call: Call): { icon: IconName; verb: string; subject: string; shown: string[] } {
  const { icon, verb } = BUILT_IN.get(call.name) ?? { icon: 'plug', verb: call.name };
  const shown = (SUBJECT_ARGUMENTS.get(call.name) ?? []).filter((name) => name in call.arguments);
  const words = [...shown.map((name) => asText(call.arguments[name])), ...questionsOf(call).map(({ text }) => text)];
  return { icon, verb, subject: words.join(' '), shown };
}

/** A model's arguments can have any shape. */
export function questionsOf({ name, arguments: { questions } }: Call): Required<Question>[] {
  if (name !== 'ask_user' || !Array.isArray(questions)) return [];
  return questions.map((question: Partial<Record<keyof Question, unknown>> | null) => ({
    text: asText(question?.text),
    options: Array.isArray(question?.options) ? question.options.map(asText) : [],
    multiple: question?.multiple === true,
  }));
}

/** The text before and after an edit or a write, and the arguments that hold it. */
export function changeOf({
  name,
  arguments: args,
}: Call): { before: string; after: string; shown: string[] } | undefined {
  if (name === 'write') return { before: '', after: asText(args.content), shown: ['content'] };
  if (name === 'edit')
    return { before: asText(args.old_text), after: asText(args.new_text), shown: ['old_text', 'new_text'] };
}
