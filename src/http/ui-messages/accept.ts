// What a chat's last message asks of its task.
import { Refusal } from '../../domain/errors.ts';
import { newId } from '../../domain/ids.ts';
import { DecisionAnswer, type Input, MessageRequest, parseRequest } from '../../domain/requests.ts';
import type { TaskRecord } from '../../domain/task-record.ts';
import { activeTurn } from '../../domain/task-state.ts';
import type { Decision } from '../../domain/views.ts';
import type { Db } from '../../store/database.ts';
import { readStarts } from '../../store/events.ts';
import { acceptAnswer, acceptCancel, acceptMessage, acceptSteer, unchanged } from '../../store/inbox.ts';
import type { Written } from '../../store/journal.ts';
import { rewind } from '../../store/removal.ts';
import { findTask } from '../../store/tasks.ts';
import { change, commit } from '../commit.ts';
import { prepareTask, submission } from '../new-task.ts';
import type { Call } from '../route.ts';
import { callIdOf, inputIdFor, messageIdIn, requestIdOf } from './ids.ts';
import { type CallPart, type ChatRequest, isCall, knownParts, type SentMessage } from './protocol.ts';

type Write = (db: Db, task: TaskRecord) => Promise<Written>;

export async function acceptUserMessage(call: Call<ChatRequest>, message: SentMessage): Promise<void> {
  const { body } = call;
  const input = inputOf(message);
  const inputId = inputIdFor(message.id);
  if (await makeTaskIfNew(call, input, inputId)) return;
  const submitted = await submission(input, inputId);
  const start: Write = (db, task) => acceptMessage(db, task, submitted);
  const isRedo = body.trigger === 'regenerate-message' || body.messageId === message.id;

  await change(call, async (db, task) => {
    const starts = await readStarts(db, task.key, 'turn.started', { from: 0, to: task.seq });
    const earlier = starts.findLast((started) => requestIdOf(started) === message.id);
    if (earlier && isRedo) return inOrder(db, task, [(db, task) => rewind(db, task, earlier.turn), start]);
    if (earlier || task.state.queue.some(({ id }) => messageIdIn(id) === message.id)) return unchanged(task);
    if (task.state.queue.some(({ ahead }) => ahead)) {
      throw new Refusal(409, 'task_active', 'The message before this one is about to start. Send this one again.');
    }
    // useChat's stop() only hangs up, and a person may write instead of deciding. Either way they have moved on.
    const turn = activeTurn(task.state);
    const stop: Write[] = turn && !turn.ending ? [(db, task) => acceptCancel(db, task, newId('cancel'))] : [];
    return inOrder(db, task, [...stop, (db, task) => acceptSteer(db, task, submitted)]);
  });
}

/** False if the task exists, also when a copy of this request has only just made it. */
async function makeTaskIfNew(call: Call<ChatRequest>, input: Input, inputId: string): Promise<boolean> {
  const { services, body, owner } = call;
  if (await findTask(services.database.pool, body.id)) return false;
  refuseUnknownHistory(body);
  try {
    await commit(call, await prepareTask(services, { ...body, input }, owner, inputId));
    return true;
  } catch (error) {
    if (error instanceof Refusal && error.code === 'task_exists') return false;
    throw error;
  }
}

/** The SDK answers approvals and tool calls by sending the assistant's message back with the answers in it. */
export async function acceptAnswers(call: Call<ChatRequest>, message: SentMessage): Promise<void> {
  const calls = knownParts(message).filter(isCall);
  await change(call, (db, task) => {
    const writes = (task.state.turn?.decisions ?? []).flatMap((decision): Write[] => {
      const part = calls.find(({ toolCallId }) => toolCallId === callIdOf(decision));
      const answer = part && answerIn(part, decision);
      return answer ? [(db, task) => acceptAnswer(db, task, decision.id, parseRequest(DecisionAnswer, answer))] : [];
    });
    return inOrder(db, task, writes);
  });
}

function answerIn({ state, approval, output = null, errorText }: CallPart, { kind }: Decision): unknown {
  if (kind === 'approval') {
    return state === 'approval-responded' && { approve: approval?.approved, reason: approval?.reason };
  }
  if (state === 'output-error') return { error: errorText };
  if (state !== 'output-available') return undefined;
  if (kind === 'client_tool') return { output };
  if (typeof output === 'object' && output && 'answers' in output) return { answers: output.answers };
  throw new Refusal(400, 'invalid_answer', 'Give ask_user the output {answers}, with one answer for each question.');
}

async function inOrder(db: Db, task: TaskRecord, writes: Write[]): Promise<Written> {
  let all = unchanged(task);
  for (const write of writes) {
    const { task, events, errands } = await write(db, all.task);
    all = { task, events: [...all.events, ...events], errands: [...all.errands, ...errands] };
  }
  return all;
}

function inputOf(message: SentMessage): Input {
  const input = knownParts(message).flatMap((part): Exclude<Input, string> => {
    if (part.type === 'text') return part.text.trim() ? [{ type: 'text', text: part.text }] : [];
    if (part.type !== 'file') return [];
    if (part.url.startsWith('data:image/')) return [{ type: 'image', data: part.url }];
    const remedy = "Send images as data: URLs, and upload other files to the task's workspace.";
    throw new Refusal(400, 'unsupported_file', `The message has a file that cannot be used. ${remedy}`);
  });
  return parseRequest(MessageRequest, { input }).input;
}

/** Starting afresh would look, to the person, like a model that has forgotten the conversation. */
function refuseUnknownHistory({ id, messages }: ChatRequest): void {
  const firstRequest = messages.findIndex(({ role }) => role === 'user');
  if (!messages.slice(firstRequest).some(({ role }) => role === 'assistant')) return;
  throw new Refusal(
    404,
    'task_not_found',
    `The chat has earlier answers, but there is no task "${id}". Start a new chat.`,
  );
}
