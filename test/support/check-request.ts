import type { ChatBody } from '../../src/stack/scripted-model.ts';

/** Why a strict provider would reject this request, or undefined if it would not. */
export function checkRequest({ messages, tools }: Pick<ChatBody, 'messages' | 'tools'>): string | undefined {
  if (tools?.length === 0) return 'the list of tools is empty';
  const names = tools?.map((tool) => tool.function.name) ?? [];
  if (new Set(names).size < names.length) return 'two tools have the same name';
  if (!['user', 'tool'].includes(messages.at(-1)?.role)) return 'the last message is not from the user or a tool';
  if (messages.find(({ role }) => role !== 'system').role !== 'user') return 'the first message is not from the user';

  const usedIds = new Set();
  let unanswered = [];
  for (const [index, message] of messages.entries()) {
    const fault = faultIn(message, index) ?? faultInOrder(message);
    if (fault) return `messages[${index}]: ${fault}`;
  }
  return unanswered.length > 0 ? `call ${unanswered[0]} has no result` : undefined;

  function faultInOrder({ role, tool_call_id, tool_calls = [] }) {
    if (role === 'tool') {
      return unanswered.shift() === tool_call_id ? undefined : `the result for ${tool_call_id} is not the one due`;
    }
    if (unanswered.length > 0) return `call ${unanswered[0]} has no result`;
    unanswered = tool_calls.map(({ id }) => id);
    for (const id of unanswered) {
      if (usedIds.has(id)) return `call id ${id} is used twice`;
      usedIds.add(id);
    }
  }
}

function faultIn(message, index) {
  const { role, content, tool_calls } = message;
  if (!isClean(message)) return 'a lone surrogate or a NUL';
  if (role === 'system' && index > 0) return 'a system message after the start';
  if (role !== 'user' && Array.isArray(content)) return `an image or other parts in a ${role} message`;
  if (tool_calls?.length === 0) return 'an empty list of calls';
  if (!tool_calls && !(typeof content === 'string' ? content.trim() || role === 'tool' : content?.length)) {
    return `an empty ${role} message`;
  }
  for (const { id, function: call } of tool_calls ?? []) {
    if (!id) return 'a call without an id';
    if (!/^[\w-]{1,64}$/.test(call.name)) return `the tool name "${call.name}" is not allowed`;
    if (!isJsonObject(call.arguments)) return `the arguments of ${id} are not a JSON object`;
  }
}

const isClean = (value) =>
  typeof value === 'string' ? value.isWellFormed() && !value.includes('\0') : Object.values(value ?? {}).every(isClean);

function isJsonObject(text) {
  try {
    return Boolean(JSON.parse(text)) && text.trimStart().startsWith('{');
  } catch {
    return false;
  }
}
