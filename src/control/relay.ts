// Reaches a local workspace's tools through Postgres. An absent client never fails a task: what can wait is left for
// its return, and a tool call ends with an honest account of whether it may have run.
import { Refusal, WorkspaceUnavailable } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';
import type { Answer, RelayedCall, ValueOf } from '../domain/relay.ts';
import type {
  JobReport,
  Session,
  ToolHooks,
  ToolRequest,
  ToolResult,
  WorkspaceHost,
  WorkspaceRef,
} from '../domain/tools.ts';
import { type Database, type Db, throughOutages } from '../store/database.ts';
import { CHANNEL, type Listener } from '../store/listener.ts';
import { localWorkspace } from '../store/local-workspaces.ts';
import {
  confirmIntent,
  deleteCall,
  deleteSession,
  deleteSessionsOf,
  insertSession,
  type Posting,
  postCall,
  readProgress,
  withdrawCall,
} from '../store/relay.ts';
import { jobOfStep } from '../workspace/jobs.ts';

/** How long a tool call waits for a client. Giving up on one that has begun costs more, so it waits longer. */
const UNCLAIMED_PATIENCE_MS = 5000;
const CLAIMED_PATIENCE_MS = 10_000;
/** How long a connected client gets for anything but a tool call. */
const ANSWER_WITHIN_MS = 60_000;
/** A lease runs out without a notification. */
const RECHECK_MS = 500;

const AWAY = "the user's machine is not connected";

export class Relay implements WorkspaceHost {
  readonly #db: Db;
  readonly #listener: Listener;

  constructor(database: Database, listener: Listener) {
    this.#db = database.pool;
    this.#listener = listener;
  }

  /** The client opens its side of the session with the first call that it gets. */
  open(session: Session): Promise<void> {
    return insertSession(this.#db, session);
  }

  async describe(session: Session) {
    const call = { method: 'describe', session } as const;
    const answer = await this.#ask(session, call, idIn(session, 'describe'));
    return answer && unwrap(call, answer);
  }

  async sandboxNow(workspace: WorkspaceRef) {
    return (await localWorkspace(this.#db, workspace)).sandbox ?? undefined;
  }

  /** Every attempt at a step finds the same row, so the client works on while workers come and go. */
  async run(request: ToolRequest, hooks: ToolHooks): Promise<ToolResult> {
    const posting = postingOf(request);
    const retrying = <T>(work: () => Promise<T>) => throughOutages(hooks.signal, work);
    const key = await retrying(() => this.#post(request.session.workspace, posting));
    if (key === undefined) throw turnIsOver();
    let chunksSeen = 0;
    let awaySince: number | undefined;
    for await (const _ of this.#changes(key, hooks.signal)) {
      const progress = await retrying(() => readProgress(this.#db, key, chunksSeen));
      if (!progress) throw turnIsOver();
      const { output, answer, unrecorded_intent: intent, claimed } = progress;
      chunksSeen += output.length;
      for (const text of output) hooks.output(text);
      if (answer) return unwrap(posting.call, answer);
      if (progress.withdrawn) return claimed ? lostTouch(request) : { status: 'error', output: NOT_RUN };
      if (intent) {
        await hooks.recordIntent(intent);
        await retrying(() => confirmIntent(this.#db, key, intent));
      }
      awaySince = progress.connected ? undefined : (awaySince ?? Date.now());
      if (awaySince && Date.now() - awaySince >= (claimed ? CLAIMED_PATIENCE_MS : UNCLAIMED_PATIENCE_MS)) {
        await retrying(() => withdrawCall(this.#db, key));
      }
    }
    throw hooks.signal.reason;
  }

  async abandon(request: ToolRequest): Promise<ToolResult> {
    const { session } = request;
    const posting = postingOf(request);
    // If the call is not there yet, this row keeps an attempt that is still on its way from posting it.
    const key = await this.#post(session.workspace, { ...posting, withdrawn: true });
    if (key !== undefined) await withdrawCall(this.#db, key);
    const progress = key === undefined ? undefined : await readProgress(this.#db, key);
    if (progress?.answer && !progress.answer.error) return unwrap(posting.call, progress.answer);
    if (progress && !progress.claimed) return { status: 'cancelled', output: '[Cancelled before it started.]' };
    const call = { ...posting.call, method: 'abandon' } as const;
    const answer = await this.#ask(session, call);
    if (answer && !answer.error) return unwrap(call, answer);
    return { status: 'unknown', output: `[How far it got is unknown: ${AWAY}. It is stopped when that is back.]` };
  }

  async endedJobs(session: Session, ids: string[], { stop }: { stop: boolean }): Promise<JobReport[]> {
    const call = { method: 'endedJobs', session, ids, stop } as const;
    const answer = await this.#ask(session, call);
    if (answer && !answer.error) return unwrap(call, answer);
    return stop ? ids.map((id) => ({ id, text: `[${id}: Unknown: ${AWAY}. It is stopped when that is back.]` })) : [];
  }

  async close(session: Session): Promise<void> {
    await deleteSession(this.#db, session);
    const key = await this.#post(session.workspace, { id: idIn(session, 'close'), call: { method: 'close', session } });
    if (key !== undefined) await this.#answerWhileConnected(key);
  }

  /** Has the client remove what it keeps for a deleted task, which is all outside the user's folder. */
  async removeTask(workspace: WorkspaceRef, task_uid: string): Promise<void> {
    await deleteSessionsOf(this.#db, task_uid);
    await this.#post(workspace, { id: `${task_uid}/remove`, call: { method: 'removeTask', task_uid } });
  }

  async diff(workspace: WorkspaceRef, task_uid: string): Promise<Buffer> {
    // A session of its own, so that a call whose asker died goes with the task.
    const session = { workspace, task_uid, id: 'diff' };
    await insertSession(this.#db, session);
    const call = { method: 'diff', workspace, task_uid } as const;
    const answer = await this.#ask(session, call);
    if (answer?.error) throw new Refusal(409, answer.error.code, answer.error.message);
    if (answer) return Buffer.from(unwrap(call, answer).base64, 'base64');
    const remedy = 'Run `holdfast diff` or `holdfast connect` on the machine that has the folder.';
    throw new Refusal(409, 'workspace_not_connected', `No client is serving workspace "${workspace.name}". ${remedy}`);
  }

  async #post(workspace: WorkspaceRef, posting: Posting): Promise<number | undefined> {
    return postCall(this.#db, (await localWorkspace(this.#db, workspace)).key, posting);
  }

  /** A call that is only worth making while a client is connected. */
  async #ask(session: Session, call: RelayedCall, id = newId('call')): Promise<Answer | undefined> {
    const workspace = await localWorkspace(this.#db, session.workspace);
    const key = workspace.connected ? await postCall(this.#db, workspace.key, { id, call, session }) : undefined;
    return key === undefined ? undefined : this.#answerWhileConnected(key).finally(() => deleteCall(this.#db, key));
  }

  async #answerWhileConnected(key: number): Promise<Answer | undefined> {
    const deadline = Date.now() + ANSWER_WITHIN_MS;
    for await (const _ of this.#changes(key, new AbortController().signal)) {
      const progress = await readProgress(this.#db, key);
      if (progress?.answer) return progress.answer;
      if (!progress?.connected || Date.now() > deadline) break;
    }
    return undefined;
  }

  #changes(key: number, signal: AbortSignal): AsyncGenerator<void> {
    return this.#listener.changes([CHANNEL.relay], key, signal, RECHECK_MS);
  }
}

const NOT_RUN = `Not run: ${AWAY}. Try again, or ask the user to run \`holdfast connect\` in the folder.`;

const idIn = (session: Session, name: string): string => `${session.task_uid}/${session.id}/${name}`;

const turnIsOver = () => new Error('The turn that made this call is over.');

/** A task with secrets is refused a local workspace. Were one to get here all the same, they would not be stored. */
const postingOf = (request: ToolRequest) =>
  ({
    id: idIn(request.session, request.step),
    session: request.session,
    call: { method: 'run', request: { ...request, secrets: {} } },
  }) as const;

function unwrap<Call extends RelayedCall>(_call: Call, { value, error }: Answer): ValueOf<Call> {
  if (error?.code === 'workspace_unavailable') throw new WorkspaceUnavailable(error.message);
  if (error) throw new Error(`On the user's machine: ${error.message}`);
  return value as ValueOf<Call>;
}

/** A command goes on without its client, so it becomes a background job, whose ending reaches the model. */
function lostTouch({ name, step }: ToolRequest): ToolResult {
  const output = `The outcome is unknown: the call may have started, and now ${AWAY}.`;
  if (name !== 'shell') return { status: 'unknown', output: `${output} Check what it did before you repeat it.` };
  const { id } = jobOfStep('', step);
  return {
    status: 'unknown',
    output: `${output} Do not run it again: it is ${id}, which you can wait for with the job tool.`,
    job: { id, ended: false },
  };
}
