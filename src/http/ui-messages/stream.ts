// One turn as a UI message stream, from where the client stands until the turn ends or needs a person.
import { HoldfastError, Refusal } from '../../domain/errors.ts';
import type { EventOf, StreamEvent } from '../../domain/events.ts';
import type { TaskRecord } from '../../domain/task-record.ts';
import { readChat, readStarts } from '../../store/events.ts';
import { getTask } from '../../store/tasks.ts';
import { follow } from '../follow.ts';
import type { Call } from '../route.ts';
import { sendEventStream } from '../sse.ts';
import { Answer } from './answer.ts';
import { ClientCopy } from './client-copy.ts';
import { messageIdIn, requestIdOf } from './ids.ts';
import type { Chunk, UiMessage, UiPart } from './protocol.ts';

const HEADERS = { 'x-vercel-ai-ui-message-stream': 'v1' };
/** `interrupted` also keeps the SDK from sending anything by itself. */
const INTERRUPTED: Chunk[] = [{ type: 'abort' }, { type: 'finish', finishReason: 'interrupted' }];

/** `messageId` names the turn by either of its two messages. `held` is what the client has of the answer. */
export async function streamAnswer(call: Call, messageId: string, held: UiPart[] = []): Promise<void> {
  const { services, signal, response } = call;
  const { task, events } = await services.database.transaction(async (db) => {
    const task = await getTask(db, call.task);
    const starts = await readStarts(db, task.key, 'turn.started', { from: 0, to: task.seq });
    const start = starts.findLast((started) => isStartOf(messageId, started));
    if (!start && !task.state.queue.some(({ id }) => messageIdIn(id) === messageId)) {
      throw new Refusal(
        404,
        'turn_not_found',
        `The task has no message "${messageId}". Load the chat's messages again.`,
      );
    }
    return { task, events: start ? await readChat(db, task.key, { from: start.seq, to: task.seq }) : [] };
  }, 'snapshot');

  async function* batches() {
    yield events.splice(0);
    yield* follow(services, task, task.seq, signal);
    // The process is stopping. The SDK would take a tidy end for the end of the answer, and not resume.
    response.destroy();
  }
  async function* frames() {
    try {
      for await (const chunks of translate(task, messageId, new ClientCopy(held), batches())) {
        if (chunks.length > 0) yield chunks.map(frameOf).join('');
      }
    } catch (error) {
      if (!(error instanceof HoldfastError)) throw error;
      yield frameOf({ type: 'error', errorText: error.message });
    }
    yield 'data: [DONE]\n\n';
  }
  await sendEventStream(call, frames(), HEADERS);
}

const frameOf = (chunk: Chunk): string => `data: ${JSON.stringify(chunk)}\n\n`;

const isStartOf = (messageId: string, start: EventOf<'turn.started'>): boolean =>
  start.turn === messageId || requestIdOf(start) === messageId;

async function* translate(
  task: TaskRecord,
  messageId: string,
  copy: ClientCopy,
  batches: AsyncIterable<StreamEvent[]>,
): AsyncGenerator<Chunk[]> {
  let answer: Answer | undefined;
  for await (const batch of batches) {
    for (const event of batch) {
      if (event.type === 'snapshot' || event.type === 'task') continue;
      if (event.type === 'task.deleted') return yield INTERRUPTED;
      const isDropped = event.type === 'turns.dropped' && event.seq > task.seq;
      const isWithdrawn = event.type === 'message.withdrawn' && messageIdIn(event.id) === messageId;
      if (isDropped || isWithdrawn) return yield INTERRUPTED;
      if (event.type === 'turn.started' && isStartOf(messageId, event)) answer = new Answer(task.id, event);
      answer?.apply(event);
    }
    if (!answer) continue;
    const { message } = answer;
    yield copy.update(message);
    if (answer.isAtRest) return yield [...copy.finishStep(), ...endingOf(message)];
  }
}

function endingOf({ metadata }: UiMessage): Chunk[] {
  // The SDK shows a step that has nothing in it only along with something else.
  const last = { type: 'message-metadata', messageMetadata: metadata };
  if (metadata?.error) return [last, { type: 'error', errorText: metadata.error.message }];
  if (metadata?.phase === 'CANCELLED') return [last, ...INTERRUPTED];
  return [last, { type: 'finish', finishReason: metadata?.phase === 'COMPLETED' ? 'stop' : 'tool-calls' }];
}
