import { Refusal } from '../../domain/errors.ts';
import { activeTurn } from '../../domain/task-state.ts';
import { getTask } from '../../store/tasks.ts';
import { route } from '../route.ts';
import { acceptAnswers, acceptUserMessage } from '../ui-messages/accept.ts';
import { ChatRequest, knownParts } from '../ui-messages/protocol.ts';
import { streamAnswer } from '../ui-messages/stream.ts';

export const chatRoutes = [
  route({
    method: 'post',
    path: '/v1/chat',
    summary: "Send a message or answers from the AI SDK's useChat, and get the answer as a UI message stream",
    body: ChatRequest,
    answer: 'text/event-stream',
    async handle(call) {
      call.task.id = call.body.id;
      const message = call.body.messages.at(-1);
      if (message?.role === 'user') {
        await acceptUserMessage(call, message);
        await streamAnswer(call, message.id);
      } else if (message?.role === 'assistant') {
        await acceptAnswers(call, message);
        await streamAnswer(call, message.id, knownParts(message));
      } else {
        throw new Refusal(400, 'invalid_request', "messages: the last must be the user's or the assistant's.");
      }
    },
  }),
  route({
    method: 'get',
    path: '/v1/chat/:id/stream',
    summary: 'The unfinished answer from its start, as a UI message stream',
    answer: 'text/event-stream',
    otherwise: { 204: 'No turn is running or waiting.' },
    async handle(call) {
      // useChat also asks about a chat that has not begun.
      const task = await getTask(call.services.database.pool, call.task).catch((error: unknown) => {
        if (!(error instanceof Refusal)) throw error;
      });
      const turn = task && activeTurn(task.state);
      if (turn) await streamAnswer(call, turn.id);
      else call.response.status(204).end();
    },
  }),
];
