// A plan is all that the agent does in one turn. It follows from its name, so the model and the checker
// agree on it without sharing any state.
import { type Dice, dice } from './dice.ts';

/** A `held` plan never ends unless it is cancelled. The `tour` is the one whose every commit is a kill point. */
export type PlanKind = 'short' | 'long' | 'held' | 'sub' | 'tour';

export interface PlannedCall {
  name: string;
  arguments: Record<string, unknown>;
  /** The result must match. */
  output: RegExp;
  /** The call adds this line to this file, so running it twice shows. */
  effect?: { file: string; line: string };
}

type Round = PlannedCall[];

/** Stands for the id of the background job that was started last. */
export const LAST_JOB = '<last job>';
/** The user denies such a command, if asked. */
export const RISKY = '# risky';
export const USER_ANSWER = 'Go ahead.';
/** Enough output to fill the model's small window within a few rounds. */
const NUMBERS = Array.from({ length: 120 }, (_, i) => `${i + 1}\n`).join('');

export const planName = (place: string, kind: PlanKind) => `${place}-${kind}`;
export const requestFor = (plan: string) => `Follow plan ${plan}.`;
export const lastPlanIn = (text: string) => [...text.matchAll(/Follow plan ([\w-]+)\./g)].at(-1)?.[1];
export const isHeld = (plan: string) => plan.endsWith('-held');
export const announcement = (plan: string, round: number) => `I am going on with round ${round} of ${plan}.`;
export const answerTo = (plan: string) => `I have done everything that ${plan} asks for, and nothing more.`;

const logged = (line: string) => ({ file: 'effects.log', line });

const command = (mark: string, seconds: number, remark = ''): PlannedCall => ({
  name: 'shell',
  arguments: { command: `echo ${mark} | tee -a effects.log; sleep ${seconds}; seq 120 ${remark}` },
  output: new RegExp(`^${mark}\n${NUMBERS}$`),
  effect: logged(mark),
});

const background = (text: string): PlannedCall => ({
  name: 'shell',
  arguments: { command: text, background: true },
  output: /^Started job_/,
});

const write = (mark: string): PlannedCall => ({
  name: 'write',
  arguments: { path: `${mark}.txt`, content: 'written\nEND\n' },
  output: /^Created/,
  effect: { file: `${mark}.txt`, line: 'written' },
});

const edit = (mark: string, line: string): PlannedCall => ({
  name: 'edit',
  arguments: { path: `${mark}.txt`, old_text: 'END', new_text: `${line}\nEND` },
  output: /^Edited/,
  effect: { file: `${mark}.txt`, line },
});

const reads = (mark: string): Round => [
  { name: 'read', arguments: { path: `${mark}.txt` }, output: /written/ },
  { name: 'search', arguments: { pattern: 'END', path: `${mark}.txt` }, output: /END/ },
  { name: 'list', arguments: { glob: `${mark}.txt` }, output: new RegExp(mark) },
];

const subagent = (plan: string): PlannedCall => ({
  name: 'spawn_agent',
  arguments: { task: requestFor(plan) },
  output: new RegExp(`^${answerTo(plan)}$`),
});

const question: PlannedCall = {
  name: 'ask_user',
  arguments: { questions: [{ text: 'Shall I go on?' }] },
  output: new RegExp(USER_ANSWER),
};

const MOVES = {
  command: (mark, { between, chance }) => [[command(mark, between(0, 6) / 10, chance(0.2) ? RISKY : '')]],
  commands: (mark) => [[command(`${mark}a`, 0.1), command(`${mark}b`, 0)]],
  files: (mark) => [[write(mark), edit(mark, 'first')], [edit(mark, 'second')], reads(mark)],
  awaitedJob: (mark, { between }) => [
    [{ ...background(`sleep ${between(0, 15) / 10}; echo ${mark} | tee -a effects.log`), effect: logged(mark) }],
    [command(`${mark}a`, 0.1)],
    [{ name: 'job', arguments: { id: LAST_JOB, action: 'wait' }, output: new RegExp(`Exit code 0.*\n${mark}\n$`) }],
  ],
  forgottenJob: () => [[background('sleep 600')]],
  question: () => [[question]],
  subagents: (mark) => [[subagent(planName(`${mark}a`, 'sub')), subagent(planName(`${mark}b`, 'sub'))]],
} satisfies Record<string, (mark: string, dice: Dice) => Round[]>;

const WEIGHTS = { command: 8, commands: 2, files: 3, awaitedJob: 2, forgottenJob: 1, question: 1, subagents: 1 };
/** The least and the most moves. A long plan outgrows one workflow execution. */
const LENGTHS = { short: [1, 4], long: [14, 18], held: [0, 3], sub: [1, 2] };

export function roundsOf(plan: string): Round[] {
  if (plan === 'guide') return [];
  const kind = plan.split('-').at(-1) as PlanKind;
  if (kind === 'tour') return [[write(plan), edit(plan, 'first'), command(plan, 0.1)], [subagent('guide')]];

  const chosen = dice(plan);
  const weights = kind === 'sub' ? { ...WEIGHTS, subagents: 0 } : WEIGHTS;
  const rounds = Array.from({ length: chosen.between(...LENGTHS[kind]) }, (_, move) =>
    MOVES[chosen.weighted(weights)](`${plan}-${move}`, chosen),
  ).flat();
  // The others are held by an answer that never ends.
  return kind === 'held' && chosen.chance(0.5) ? [...rounds, [command(`${plan}-last`, 3600)]] : rounds;
}
