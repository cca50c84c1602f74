import { z } from 'zod';
import { messageOf, Refusal } from '../../domain/errors.ts';
import type { StreamEvent } from '../../domain/events.ts';
import { foldAll, resumeTurnOf } from '../../domain/fold.ts';
import type { TaskRecord } from '../../domain/task-record.ts';
import { HistoryTurn, JsonEvent, page, TurnsPage } from '../../domain/views.ts';
import { type Db, isOutage } from '../../store/database.ts';
import { readChat, readEvents, readStarts, type SeqRange } from '../../store/events.ts';
import { findImage } from '../../store/images.ts';
import { getTask } from '../../store/tasks.ts';
import { follow, takeSnapshot } from '../follow.ts';
import { pageOf, paging } from '../paging.ts';
import { type Call, route } from '../route.ts';
import { sendEventStream } from '../sse.ts';
import { StreamFrame } from '../stream-frame.ts';
import { uiMessages } from '../ui-messages/messages.ts';
import { UiMessage } from '../ui-messages/protocol.ts';

const TurnsQuery = z.strictObject(paging(100, 1000));

/** The part of the journal that holds one page of turns. */
async function rangeOfTurns(db: Db, task: TaskRecord, { cursor = 0, limit }: z.infer<typeof TurnsQuery>) {
  const starts = await readStarts(db, task.key, 'turn.started', { from: cursor, to: task.seq }, limit + 1);
  const next = starts[limit]?.seq;
  const range: SeqRange = { from: cursor, to: next === undefined ? task.seq : next - 1 };
  return { range, next };
}

const frameOf = (event: StreamEvent): string =>
  `${'seq' in event ? `id: ${event.seq}\n` : ''}event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

/** A cursor that this task never gave out gets a snapshot, like none at all. */
async function opening({
  services,
  task,
  request,
}: Call): Promise<{ record: TaskRecord; cursor: number; first: StreamEvent[] }> {
  const lastEventId = request.get('Last-Event-ID') ?? '';
  if (/^\d+$/.test(lastEventId)) {
    const record = await getTask(services.database.pool, task);
    const cursor = Number(lastEventId);
    if (cursor >= (record.settings.first_seq ?? 0) && cursor <= record.seq) return { record, cursor, first: [] };
  }
  const { record, snapshot } = await takeSnapshot(services, task);
  return { record, cursor: snapshot.seq, first: [snapshot] };
}

export const transcriptRoutes = [
  route({
    method: 'get',
    path: '/v1/tasks/:id/turns',
    summary: 'The chat turns, oldest first',
    query: TurnsQuery.extend({ format: z.enum(['ui']).optional().describe("Gives the AI SDK's messages instead.") }),
    answer: z.union([TurnsPage, page(UiMessage)]),
    async handle({ services, task: address, query }) {
      const { task, events, next } = await services.database.transaction(async (db) => {
        const task = await getTask(db, address);
        const { range, next } = await rangeOfTurns(db, task, query);
        return { task, events: await readChat(db, task.key, range), next };
      }, 'snapshot');
      if (query.format) return pageOf(await uiMessages(services.database.pool, task, events), next);
      const turns = foldAll(events);
      return { ...pageOf(turns, next), resume_turn: resumeTurnOf(turns) };
    },
  }),
  route({
    method: 'get',
    path: '/v1/tasks/:id/history',
    summary: "The chat turns with their runs and steps, translated from Temporal's history",
    query: TurnsQuery,
    answer: page(HistoryTurn),
    async handle({ services: { database, history }, task: address, query }) {
      const task = await getTask(database.pool, address);
      const { range, next } = await rangeOfTurns(database.pool, task, query);
      const turns = await history.turns(task, range).catch((error: unknown) => {
        if (isOutage(error)) throw error;
        throw new Refusal(
          503,
          'temporal_unavailable',
          `Temporal's history cannot be read (${messageOf(error)}). /turns works without it.`,
        );
      });
      return pageOf(turns, next);
    },
  }),
  route({
    method: 'get',
    path: '/v1/tasks/:id/journal',
    summary: 'The stored events, summaries included, in pages that do not grow with the turn',
    query: z.strictObject(paging(200, 1000)),
    answer: page(JsonEvent),
    async handle({ services: { database }, task: address, query: { cursor = 0, limit } }) {
      const task = await getTask(database.pool, address);
      const events = await readEvents(database.pool, task.key, { from: cursor, to: task.seq }, limit + 1);
      return pageOf(events.slice(0, limit), events[limit]?.seq);
    },
  }),
  route({
    method: 'get',
    path: '/v1/tasks/:id/events',
    summary: 'Follow a task: a snapshot and then its events, or the events after Last-Event-ID',
    headers: { 'Last-Event-ID': 'The id of the last frame that was read.' },
    answer: { type: 'text/event-stream', schema: StreamFrame },
    async handle(call) {
      const { record, cursor, first } = await opening(call);
      async function* frames() {
        const isResuming = first.length === 0;
        yield* first.splice(0).map(frameOf);
        for await (const batch of follow(call.services, record, cursor, call.signal, isResuming))
          yield batch.map(frameOf).join('');
      }
      await sendEventStream(call, frames());
    },
  }),
  route({
    method: 'get',
    path: '/v1/tasks/:id/images/:image',
    summary: 'An image from a request or a tool',
    answer: 'image/*',
    async handle({ services: { database }, task, param, response }) {
      const image = await findImage(database.pool, (await getTask(database.pool, task)).key, param('image'));
      if (!image) throw new Refusal(404, 'image_not_found', `The task has no image "${param('image')}".`);
      response.type(image.ref.media_type).send(image.bytes);
    },
  }),
];
