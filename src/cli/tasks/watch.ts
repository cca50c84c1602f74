// Follows a task until it ends: draws what happens, and puts its decisions to the person watching.
import {
  ApiError,
  type ConnectionState,
  type Decision,
  fold,
  type Holdfast,
  isActive,
  type StreamEvent,
  type Task,
  type Turn,
} from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { messageOf } from '../../domain/errors.ts';
import { askFor, decisionView, howToAnswer } from '../terminal/decisions.ts';
import { canPrompt, withKeyboard } from '../terminal/keyboard.ts';
import { Screen } from '../terminal/screen.ts';
import { statusLine } from '../terminal/task-view.ts';
import { duration, paint, safeJson } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import { userName } from './api.ts';

const FRAME_MS = 80;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

export interface WatchOptions {
  /** What goes to the user while the task runs: the conversation, its events as JSON lines, or nothing. */
  format: 'transcript' | 'events' | 'silent';
  verbose?: boolean;
  /** Keep waiting when a decision has to be answered somewhere else. */
  patient: boolean;
  /** Aborting detaches. */
  signal: AbortSignal;
}

export interface Watched {
  task: Task;
  end: 'settled' | 'waiting' | 'detached' | 'deleted';
}

export class Watcher {
  readonly #client: Holdfast;
  readonly #options: WatchOptions;
  readonly #screen = new Screen();
  readonly #transcript: Transcript;
  readonly #shownDecisions = new Set<string>();
  #task: Task;
  #taskSeenAt = Date.now();
  #turns: Turn[] = [];
  /** Turns from before the watch began, or printed to their end. */
  readonly #past = new Set<string>();
  #connected = true;
  #prompt?: { decision: string; stop: AbortController; closed: Promise<void> };

  /** Starts at the task's latest turn. */
  constructor(client: Holdfast, task: Task, options: WatchOptions) {
    this.#client = client;
    this.#task = task;
    this.#options = options;
    const { verbose } = options;
    this.#transcript = new Transcript(this.#screen, { verbose, streamOutput: verbose || !this.#screen.isLive });
  }

  async run(): Promise<Watched> {
    const drawsLive = this.#screen.isLive && this.#options.format === 'transcript';
    const frames = drawsLive ? setInterval(() => this.#drawLive(), FRAME_MS) : undefined;
    try {
      const end = await this.#readEvents();
      return { task: this.#task, end };
    } finally {
      clearInterval(frames);
      await this.#closePrompt();
      this.#screen.clear();
    }
  }

  #note(text: string): void {
    if (!this.#prompt) this.#screen.progress(paint('magenta', `\n↻ ${headline(text, 300)}`));
  }

  async #readEvents(): Promise<Watched['end']> {
    const { signal, format, patient } = this.#options;
    const firstTurn = this.#task.turn;
    const onConnection = (state: ConnectionState) => this.#connectionChanged(state);
    for await (const event of this.#client.events(this.#task.id, { signal, onConnection })) {
      if (format === 'events') this.#screen.result(safeJson(event));
      if (event.type === 'task.deleted') return 'deleted';
      this.#turns = fold(this.#turns, event);
      if (event.type === 'snapshot') {
        const first = event.turns.findIndex(({ id }) => id === firstTurn);
        for (const { id } of event.turns.slice(0, Math.max(0, first))) this.#past.add(id);
      }
      if ('task' in event) await this.#taskChanged(event.task);
      if (format === 'transcript') this.#print(event);
      if (!('task' in event)) continue;
      if (isSettled(event.task)) return 'settled';
      this.#presentDecisions();
      if (event.task.decisions.length > 0 && !this.#prompt && !patient) return 'waiting';
    }
    return 'detached';
  }

  async #taskChanged(task: Task): Promise<void> {
    this.#task = task;
    this.#taskSeenAt = Date.now();
    if (!task.decisions.some(({ id }) => id === this.#prompt?.decision)) await this.#closePrompt();
  }

  #connectionChanged({ connected }: ConnectionState): void {
    if (!connected && !this.#screen.isLive) this.#note('The connection to the API was lost. Reconnecting…');
    this.#connected = connected;
  }

  #print(event: StreamEvent): void {
    if (this.#prompt) return;
    for (const turn of this.#turns) {
      if (this.#past.has(turn.id)) continue;
      this.#transcript.printSettled(turn);
      if (turn !== this.#turns.at(-1)) this.#past.add(turn.id);
    }
    if (event.type === 'run.started' && event.recovery) this.#note(`Recovered: ${event.recovery.reason}`);
    if (event.type === 'model.failed' && event.retry_at)
      this.#note(`The model will be tried again: ${event.error.message}`);
    if (event.type === 'context.compacted') this.#note("Earlier work was summarised to fit the model's window.");
  }

  #drawLive(): void {
    if (this.#prompt) return;
    const turn = this.#turns.at(-1);
    const sinceMs = this.#task.phase === 'RUNNING' && this.#connected ? Date.now() - this.#taskSeenAt : 0;
    const task = { ...this.#task, elapsed_ms: this.#task.elapsed_ms + sinceMs };
    const spinner = paint('cyan', SPINNER[Math.floor(Date.now() / FRAME_MS) % SPINNER.length] ?? '');
    const waits = [
      ...(turn?.steers ?? []).map(({ text }) => `❯ ${headline(text)} (joins next)`),
      ...(turn?.retrying ? [`Trying the model again in ${duration(Date.parse(turn.retrying.at) - Date.now())}`] : []),
    ];
    this.#screen.live(
      [
        ...(turn ? this.#transcript.unsettled(turn) : []),
        '',
        ...waits.map((line) => paint('dim', line)),
        `${spinner} ${this.#connected ? statusLine(task) : paint('yellow', 'Reconnecting to the API…')}`,
      ].join('\n'),
    );
  }

  #presentDecisions(): void {
    for (const decision of this.#task.decisions) {
      if (this.#prompt) return;
      if (this.#shownDecisions.has(decision.id)) continue;
      this.#shownDecisions.add(decision.id);
      this.#screen.progress(decisionView(decision));
      if (decision.kind === 'client_tool' || this.#options.format !== 'transcript' || !canPrompt()) {
        this.#screen.progress(howToAnswer(this.#task.id, decision));
      } else {
        const stop = new AbortController();
        this.#prompt = { decision: decision.id, stop, closed: this.#ask(decision, stop.signal) };
      }
    }
  }

  /** The prompt stays open until the task has moved on, whoever it was that answered. */
  async #ask(decision: Decision, signal: AbortSignal): Promise<void> {
    try {
      const answer = await withKeyboard((ask) => askFor(decision, ask), signal);
      await this.#client.decide(this.#task.id, decision.id, { ...answer, by: userName() });
    } catch (error) {
      if (error instanceof Error && error.name === 'AbortError') {
        const isSettledElsewhere = !this.#task.decisions.some(({ id }) => id === decision.id);
        if (isSettledElsewhere) this.#screen.progress(paint('dim', 'This no longer needs your answer.'));
        return;
      }
      const isStale = error instanceof ApiError && error.status === 409;
      this.#screen.progress(paint('yellow', `Your answer was not taken: ${headline(messageOf(error), 300)}`));
      if (!isStale) this.#screen.progress(howToAnswer(this.#task.id, decision));
    }
  }

  async #closePrompt(): Promise<void> {
    this.#prompt?.stop.abort();
    await this.#prompt?.closed;
    this.#prompt = undefined;
  }
}

/** Queued messages start by themselves only after a turn that completed. */
const isSettled = ({ phase, queued }: Task): boolean => !isActive(phase) && (queued === 0 || phase !== 'COMPLETED');
