// The ids that a chat client knows things by. An assistant message's is its turn's.
import type { EventOf } from '../../domain/events.ts';
import { newId } from '../../domain/ids.ts';
import type { Decision } from '../../domain/views.ts';

/** A client sends a message again under the same id to edit or regenerate, whereas an input's id is used once. */
export const inputIdFor = (messageId: string): string => `${newId('input')}.${messageId}`;

export const messageIdIn = (inputId: string): string => inputId.replace(/^input_\w+\./, '');

export const requestIdOf = ({ id, message, turn }: EventOf<'turn.started'>): string =>
  messageIdIn(id ?? message ?? `${turn}-request`);

/** A subagent's decision is shown as a call of its own, beside the call that spawned the subagent. */
export const callIdOf = ({ id, step, subagent }: Decision): string => (subagent ? id : step);
