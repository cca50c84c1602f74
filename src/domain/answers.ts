import { Refusal } from './errors.ts';
import type { DecisionAnswer } from './requests.ts';
import type { ToolResult } from './tools.ts';
import type { Decision } from './views.ts';

export const DECISION_PREFIX = 'decision';

const EXPECTED = {
  approval: { fields: ['approve'], shape: 'is an approval: answer with {approve, remember?, reason?}' },
  question: { fields: ['answers'], shape: 'is a question: answer with {answers}' },
  client_tool: { fields: ['output', 'error'], shape: 'is a call to your tool: answer with {output} or {error}' },
};

export interface Question {
  text: string;
  options?: string[];
  multiple?: boolean;
}

/** Of a `question` decision, whose arguments have passed the tool's schema. */
export const questionsOf = (decision: Decision): Question[] => decision.arguments.questions as Question[];

export function checkAnswer(decision: Decision, answer: DecisionAnswer): void {
  const refuse = (why: string) => new Refusal(400, 'invalid_answer', `Decision "${decision.id}" ${why}.`);
  const { fields, shape } = EXPECTED[decision.kind];
  if (!fields.some((field) => field in answer)) throw refuse(shape);
  if (!('answers' in answer)) return;
  const questions = questionsOf(decision);
  if (answer.answers.length !== questions.length) {
    throw refuse(`needs ${questions.length} in "answers", one for each question, and got ${answer.answers.length}`);
  }
  const overfull = answer.answers.findIndex(
    (given, index) => Array.isArray(given) && given.length > 1 && !questions[index]?.multiple,
  );
  if (overfull >= 0) throw refuse(`takes a single choice for answers[${overfull}]`);
}

/** What the model is told of a decision that was answered or expired. An approval leaves that to the tool. */
export function resultOfAnswer(decision: Decision, answer: DecisionAnswer | undefined): ToolResult | undefined {
  if (!answer) {
    return decision.kind === 'approval'
      ? { status: 'denied', output: 'Not run: the request for approval expired without an answer.' }
      : { status: 'error', output: 'The request expired without an answer.' };
  }
  if ('approve' in answer) {
    const reason = answer.reason ? ` Their reason: ${answer.reason}` : '';
    return answer.approve ? undefined : { status: 'denied', output: `Not run: the user denied this call.${reason}` };
  }
  if ('error' in answer) return { status: 'error', output: answer.error };
  if ('output' in answer) {
    return { status: 'ok', output: typeof answer.output === 'string' ? answer.output : JSON.stringify(answer.output) };
  }
  const pairs = questionsOf(decision).map(
    ({ text }, index) => `Q: ${text}\nA: ${[answer.answers[index]].flat().join(', ')}`,
  );
  return { status: 'ok', output: pairs.join('\n\n') };
}
