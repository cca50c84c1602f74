import type { Content } from '../../domain/content.ts';
import type { TaskEvent } from '../../domain/events.ts';
import type { TaskRecord } from '../../domain/task-record.ts';
import type { Db } from '../../store/database.ts';
import { findImage } from '../../store/images.ts';
import { Answer } from './answer.ts';
import { requestIdOf } from './ids.ts';
import type { UiMessage, UiPart } from './protocol.ts';

/** A user message and an assistant message for each turn in `events`. */
export async function uiMessages(db: Db, task: TaskRecord, events: TaskEvent[]): Promise<UiMessage[]> {
  const turns: { request: UiMessage; answer: Answer }[] = [];
  for (const event of events) {
    if (event.type === 'turn.started') {
      const parts = await requestParts(db, task, event.input);
      turns.push({ request: { id: requestIdOf(event), role: 'user', parts }, answer: new Answer(task.id, event) });
    }
    turns.at(-1)?.answer.apply(event);
  }
  return turns.flatMap(({ request, answer }) => [request, answer.message]);
}

/** Images come back as they were sent, in data: URLs, since an <img> cannot show the API its key. */
async function requestParts(db: Db, task: TaskRecord, input: Content): Promise<UiPart[]> {
  const parts: UiPart[] = [];
  for (const part of input) {
    if (part.type === 'text') {
      parts.push(part);
    } else {
      const mediaType = part.image.media_type;
      const image = await findImage(db, task.key, part.image.id);
      if (image)
        parts.push({ type: 'file', mediaType, url: `data:${mediaType};base64,${image.bytes.toString('base64')}` });
    }
  }
  return parts;
}
