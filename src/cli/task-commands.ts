// The commands that work with tasks over the API. Each loads its code only when it is chosen.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { HoldfastError } from '../domain/errors.ts';
import { EXIT } from './tasks/exit-codes.ts';
import { harmless } from './terminal/text.ts';

const following = () => import('./tasks/follow.ts');
const inspecting = () => import('./tasks/inspect.ts');
const controlling = () => import('./tasks/control.ts');
const connecting = () => import('./tasks/folder.ts');

const EXIT_CODES = `
Exit codes:
  0 completed   1 failed   2 refused or unreachable   3 cancelled
  4 waiting for a decision, with no terminal to ask on   130 detached by Ctrl-C`;

export function registerTaskCommands(program: Command): void {
  const command = (usage: string, description: string, examples: string[], json = 'print the task as JSON') =>
    program
      .command(usage)
      .helpGroup('Tasks:')
      .description(description)
      .option('--json', json)
      .addOption(new Option('--owner <owner>', "act on this owner's tasks only").env('HOLDFAST_OWNER'))
      .addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`)
      .showHelpAfterError('(--help shows the options and examples)')
      .exitOverride(({ exitCode }) => process.exit(exitCode && EXIT.error));

  options(
    command('run [request...]', 'Start a task and follow it', [
      'holdfast run "Write a script that prints the first 20 primes, and run it"',
      'holdfast run --dir . "Make the failing test pass"',
      'git diff | holdfast run --no-workspace "Review this" > review.md',
      'id=$(holdfast run --detach --allow network --max-cost 5 "Upgrade the dependencies")',
    ]),
    follows,
    images,
    limits,
  )
    .optionsGroup('The task:')
    .option('--dir <folder>', 'work in a folder of this machine')
    .option('--workspace <name>', 'share a named workspace with other tasks')
    .option('--no-workspace', 'give the task no files and no shell')
    .option('-m, --model <alias>', 'one of the configured models')
    .option('--instructions <text>', 'add to the system prompt')
    .option('--id <id>', "choose the task's id")
    .option('--allow <tool>', 'run a tool, "network" or "*" without asking', each)
    .option('--ask <tool>', 'ask before each use', each)
    .option('--deny <tool>', 'hide a tool from the model', each)
    .option('-e, --env <name=value>', 'set a variable for commands', pairs)
    .option('--secret <name>', 'give commands a configured secret', each)
    .option('--schema <file>', 'demand an answer that fits this JSON Schema')
    .option('--metadata <key=value>', 'label the task', pairs)
    .option('--webhook <url>', 'be told of decisions and of the ending')
    .action(lazy(following, 'run'));

  command(
    'list',
    'List tasks, newest first',
    ['holdfast list --active', 'holdfast list --phase failed --json'],
    'print JSON',
  )
    .alias('ls')
    .option('-a, --active', 'only tasks that have not ended')
    .option('--phase <phases>', 'only these phases, separated by commas', (text) => text.toUpperCase().split(','))
    .option('--metadata <key=value>', 'only tasks with this label', pairs)
    .option('--parent <task>', "only this task's subagents")
    .option('-n, --limit <count>', 'how many to show', positive, 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(lazy(inspecting, 'list'));

  options(
    command('show [task]', "Print a task's conversation (default: the newest task)", ['holdfast show -v $id']),
    verbose,
  ).action(lazy(inspecting, 'show'));

  options(
    command(
      'follow [task]',
      'Follow a task until it ends (default: the newest task)',
      ['holdfast follow $id', 'holdfast follow $id --json | jq -r .type'],
      'print each event as a line of JSON',
    ).addHelpText('after', EXIT_CODES),
    verbose,
  ).action(lazy(following, 'follow'));

  options(
    command('send <task> [message...]', 'Start the next turn and follow it', ['holdfast send $id "Now add tests"']),
    follows,
    images,
  )
    .option('-q, --queue', 'if a turn is running, start after it')
    .action(lazy(following, 'send'));

  options(
    command('steer <task> [message...]', 'Add a message to the running turn', ['holdfast steer $id "Use pnpm"']),
    mayFollow,
    images,
  ).action(lazy(controlling, 'steer'));

  options(
    command('approve <task>', 'Allow the call that a task is waiting with', ['holdfast approve $id --remember']),
    decides,
  )
    .option('--remember', 'allow the same for the rest of the task')
    .action(lazy(controlling, 'approve'));

  options(
    command('deny <task> [reason...]', 'Refuse that call; the agent reads the reason', [
      'holdfast deny $id "Not on main"',
    ]),
    decides,
  ).action(lazy(controlling, 'deny'));

  options(
    command('answer <task> [answers...]', "Answer a task's questions, or a call to your own tool", [
      'holdfast answer $id "Postgres" 1,3    # one argument for each question; numbers pick options',
      './lookup-order 42 | holdfast answer $id',
    ]),
    decides,
  )
    .option('--error', "report the text as the tool's failure")
    .action(lazy(controlling, 'answer'));

  command('cancel <task>', 'Stop the running turn and its commands', ['holdfast cancel $id']).action(
    lazy(controlling, 'cancel'),
  );

  options(
    command('retry <task>', 'Go on with a failed turn and follow it', ['holdfast retry $id --max-rounds 2000']),
    follows,
    limits,
  ).action(lazy(following, 'retry'));

  command('rewind <task> [turn]', 'Drop a turn and all later ones (default: the latest)', ['holdfast rewind $id'])
    .option('--all', 'drop every turn')
    .action(lazy(controlling, 'rewind'));

  command(
    'diff [task]',
    'Print what a task changed (default: the newest task)',
    ['holdfast diff $id | git apply'],
    'print JSON',
  ).action(lazy(inspecting, 'diff'));

  command(
    'delete <tasks...>',
    'Stop tasks and remove their data; never a local folder',
    ['holdfast delete $id'],
    'print JSON',
  ).action(lazy(controlling, 'remove'));

  command(
    'connect [folder]',
    "Run tasks' tools in a folder of this machine (default: this one)",
    [
      'holdfast connect ~/src/shop --workspace shop',
      '# then submit with "workspace": {"name": "shop", "mode": "local"}',
    ],
    'print each change of state as a line of JSON',
  )
    .option('--dir <folder>', 'the same as the argument')
    .option('--workspace <name>', "the workspace's name (default: made from the folder's)")
    .action(lazy(connecting, 'connect'));
}

type OptionSet = (command: Command) => Command;

const options = (command: Command, ...sets: OptionSet[]): Command => sets.reduce((all, add) => add(all), command);

const verbose: OptionSet = (command) => command.option('-v, --verbose', 'show reasoning and tool output in full');

const follows: OptionSet = (command) =>
  verbose(command).option('-d, --detach', "print the task's id and return at once").addHelpText('after', EXIT_CODES);

const mayFollow: OptionSet = (command) => command.option('-f, --follow', 'then follow the task');

const decides: OptionSet = (command) =>
  mayFollow(command).option('--decision <id>', 'which one, if several are pending');

const images: OptionSet = (command) => command.option('-i, --image <file>', 'attach an image', each);

const limits: OptionSet = (command) =>
  command
    .optionsGroup('Limits for each turn:')
    .option('--max-rounds <count>', 'model calls', positive)
    .option('--max-tokens <count>', 'tokens in and out', positive)
    .option('--max-cost <usd>', 'US dollars', positive)
    .option('--max-seconds <seconds>', 'time at work', positive);

const each = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Write it as NAME=value.');
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

function positive(text: string): number {
  const number = Number(text);
  if (!(number > 0 && Number.isFinite(number))) throw new InvalidArgumentError('Give a number above zero.');
  return number;
}

/** An action that is loaded when it runs. Its errors get an exit code of their own, apart from a failed task's. */
function lazy<Name extends string>(load: () => Promise<Record<Name, (...args: never[]) => Promise<void>>>, name: Name) {
  return async (...args: unknown[]): Promise<void> => {
    // The reader of a pipe, such as `head`, may leave early.
    process.stdout.on('error', () => process.exit(EXIT.detached));
    try {
      await (await load())[name](...(args as never[]));
    } catch (error) {
      const isForUser = error instanceof HoldfastError || (error instanceof Error && 'syscall' in error);
      console.error('holdfast:', isForUser ? harmless(error.message) : error);
      process.exit(EXIT.error);
    }
  };
}
