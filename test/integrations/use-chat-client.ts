// What useChat is without React: the SDK's own chat over its own transport.
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from 'ai';
import type { Stack } from '../support/stack.ts';

export const transportTo = ({ url, apiKey }: Stack, body = {}) =>
  new DefaultChatTransport({ api: `${url}/v1/chat`, headers: { authorization: `Bearer ${apiKey}` }, body });

export class Chat extends AbstractChat {
  constructor({ messages = [], ...options }) {
    const state = {
      status: 'ready',
      error: undefined,
      messages,
      snapshot: (value) => structuredClone(value),
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      popMessage: () => state.messages.pop(),
      replaceMessage(index, message) {
        state.messages = state.messages.toSpliced(index, 1, structuredClone(message));
      },
    };
    const sendAutomaticallyWhen = (chat) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(chat) || lastAssistantMessageIsCompleteWithToolCalls(chat);
    super({ state, sendAutomaticallyWhen, ...options });
  }

  /** The parts of the last message, a line each. */
  get outline() {
    return this.lastMessage.parts.map(({ type, text, state }) => [type, text ?? state].filter(Boolean).join(': '));
  }

  part(state: string) {
    return this.lastMessage.parts.find((part) => part.state === state);
  }

  decide(answer: { approved: boolean; reason?: string }) {
    return this.addToolApprovalResponse({ id: this.part('approval-requested').approval.id, ...answer });
  }
}
