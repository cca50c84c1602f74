// Keeps a number of tasks going while faults strike, then heals the stack, lets them end, and checks everything.
import { family, gaveUp } from './check-task.ts';
import { dice } from './dice.ts';
import { Faults, STORM, type Weather } from './faults.ts';
import { Trial, type TrialOptions } from './trial.ts';
import { User } from './user.ts';

const WORKERS = 3;
const TASKS_AT_ONCE = 12;
const PROGRESS_MS = 10_000;
/** Both are several times what a run needs. */
const LIMIT_PER_FAULT_MS = 4000;
const LIMIT_AFTER_HEALING_MS = 180_000;

interface SoakOptions extends TrialOptions {
  seed: number;
  faults: number;
  weather?: Weather;
  workerProgram?: string;
}

export async function soak({ seed, faults: count, weather = STORM, workerProgram, ...options }: SoakOptions) {
  const trial = new Trial({
    ...options,
    stack: { workers: WORKERS, workerProgram },
    mishaps: dice(`${seed} provider`),
    limitMs: count * LIMIT_PER_FAULT_MS + LIMIT_AFTER_HEALING_MS,
  });
  const faults = new Faults(trial, count);
  const startedAt = Date.now();
  const seconds = () => Math.round((Date.now() - startedAt) / 1000);
  let submitted = 0;
  let continuedAsNew = 0;

  async function keepSubmitting() {
    while (!faults.areOver) {
      const user = new User(trial.client, `s${seed}t${++submitted}`, trial.signal);
      await user.submit().then(
        () => trial.watch(user, user.converse()),
        (error) => trial.abandon(`a task was refused: ${error.message}`),
      );
    }
  }

  function printProgress() {
    const tasks = `${trial.dossiers.size} of ${submitted} tasks ended`;
    options.print?.(`${seconds()} s: ${faults.struck.length} faults, ${tasks}, ${trial.violations.length} violations`);
  }

  await trial.run(async () => {
    const progress = setInterval(printProgress, PROGRESS_MS);
    trial.signal.addEventListener('abort', () => clearInterval(progress));
    const users = Promise.all(Array.from({ length: TASKS_AT_ONCE }, keepSubmitting));
    await faults.inflict(weather, seed);
    trial.signal.throwIfAborted();
    options.print?.(`${seconds()} s: healed`);
    const limit = setTimeout(() => trial.abandon('tasks went on long after healing'), LIMIT_AFTER_HEALING_MS);
    await users.finally(() => clearTimeout(limit));
    continuedAsNew = await trial.countWorkflows('ContinuedAsNew');
  });
  const work = { ...workDone(trial), 'continued as new': continuedAsNew };
  return { violations: trial.violations, struck: faults.struck, work, seconds: seconds() };
}

function workDone({ dossiers, reconnections }: Trial) {
  const all = [...dossiers.values()].flatMap(family);
  const events = all.flatMap(({ journal }) => journal);
  const count = (type: string, matches = (_event): unknown => true) =>
    events.filter((event) => event.type === type && matches(event)).length;
  return {
    tasks: dossiers.size,
    subagents: all.length - dossiers.size,
    turns: count('turn.started'),
    rounds: count('model.completed'),
    'tool calls': count('tool.completed'),
    'calls taken up again': count('tool.started') - new Set(events.filter(isCallStart).map(({ step }) => step)).size,
    recoveries: count('run.started', ({ recovery }) => recovery),
    'tasks with a recovery': all.filter(({ task }) => task.recoveries > 0).length,
    'gave up, rightly': all.filter(gaveUp).length,
    steers: count('steer.applied'),
    'queued messages': count('message.queued'),
    decisions: count('decision.requested', ({ decision }) => !decision.subagent),
    cancels: count('turn.ended', ({ outcome }) => outcome.phase === 'CANCELLED'),
    'provider errors': count('model.failed'),
    compactions: count('context.compacted'),
    'stream reconnections': reconnections,
  };
}

const isCallStart = ({ type }) => type === 'tool.started';
