// The calls on their way between workers and a local workspace's client.
import type { Answer, Claim, RelayedCall, Work } from '../domain/relay.ts';
import type { FileIntent, Session } from '../domain/tools.ts';
import type { Db } from './database.ts';
import { CHANNEL } from './listener.ts';
import { wakePolls } from './local-workspaces.ts';

const PENDING = 'answer is null and not withdrawn';
/** Whoever waits on a call listens under its key. */
const WAKE_WAITERS = `pg_notify('${CHANNEL.relay}', key::text)`;
const WAKE_POLLS = wakePolls('workspace_key');
const CALLS_PER_POLL = 16;

const sessionId = ({ task_uid, id }: Session): string => `${task_uid}/${id}`;

// The worker's side.

export async function insertSession(db: Db, session: Session): Promise<void> {
  const text = 'insert into local_sessions values ($1, $2) on conflict do nothing';
  await db.query(text, [sessionId(session), session.task_uid]);
}

/** Takes the session's calls with it. */
export async function deleteSession(db: Db, session: Session): Promise<void> {
  await db.query('delete from local_sessions where id = $1', [sessionId(session)]);
}

export async function deleteSessionsOf(db: Db, taskUid: string): Promise<void> {
  await db.query('delete from local_sessions where task_uid = $1', [taskUid]);
}

export interface Posting {
  id: string;
  call: RelayedCall;
  session?: Session;
  withdrawn?: boolean;
}

/** Gives the key of the call with this id, new or not, and nothing if its session is over. */
export async function postCall(
  db: Db,
  workspaceKey: number,
  { id, call, session, withdrawn = false }: Posting,
): Promise<number | undefined> {
  const { rows } = await db.query<{ key: number }>({
    name: 'post_call',
    text: `insert into relayed_calls (workspace_key, id, session, call, withdrawn)
           select $1, $2, $3, $4, $5
           where $3::text is null or exists (select from local_sessions where id = $3 for key share)
           on conflict (workspace_key, id) do update
             set failed = false, answer = case when not relayed_calls.failed then relayed_calls.answer end
           returning key, ${WAKE_POLLS}`,
    values: [workspaceKey, id, session && sessionId(session), call, withdrawn],
  });
  return rows[0]?.key;
}

interface Progress {
  /** The chunks after those already seen. */
  output: string[];
  unrecorded_intent: FileIntent | null;
  recorded_intent: FileIntent | null;
  answer: Answer | null;
  claimed: boolean;
  withdrawn: boolean;
  connected: boolean;
}

export async function readProgress(db: Db, key: number, chunksSeen = 0): Promise<Progress | undefined> {
  const { rows } = await db.query<Progress>({
    name: 'read_progress',
    text: `select output[$2 + 1:] as output, recorded_intent, answer, c.client is not null as claimed, withdrawn,
             case when intent::text is distinct from recorded_intent::text then intent end as unrecorded_intent,
             lease_until > now() as connected
           from relayed_calls c join local_workspaces w on w.key = workspace_key where c.key = $1`,
    values: [key, chunksSeen],
  });
  return rows[0];
}

export async function confirmIntent(db: Db, key: number, intent: FileIntent): Promise<void> {
  const text = `update relayed_calls set recorded_intent = $2 where key = $1 and ${PENDING} returning ${WAKE_WAITERS}`;
  await db.query(text, [key, intent]);
}

/** From here on no client can claim the call, so one that is unclaimed now never runs. An answered one is left alone. */
export async function withdrawCall(db: Db, key: number): Promise<void> {
  await db.query(
    `update relayed_calls set withdrawn = true where key = $1 and ${PENDING} returning ${WAKE_WAITERS}, ${WAKE_POLLS}`,
    [key],
  );
}

export async function deleteCall(db: Db, key: number): Promise<void> {
  await db.query('delete from relayed_calls where key = $1', [key]);
}

// The client's side.

export async function findWork(db: Db, workspaceKey: number, working: number[]): Promise<Omit<Work, 'serving'>> {
  // One statement, so that a call never arrives without the news that the calls it replaces are dropped.
  const { rows } = await db.query<{ key: number; call: RelayedCall | null }>({
    name: 'find_work',
    text: `select key, case when key <> all($2) then call end as call from relayed_calls
           where workspace_key = $1 and ${PENDING} order by key <> all($2), key limit $3`,
    values: [workspaceKey, working, working.length + CALLS_PER_POLL],
  });
  const pending = new Set(rows.map(({ key }) => key));
  return {
    calls: rows.flatMap(({ key, call }) => (call ? [{ key, call }] : [])),
    dropped: working.filter((key) => !pending.has(key)),
  };
}

/** A call as a client names it. Each function below gives nothing, or false, once the call is not that client's. */
export interface Held {
  key: number;
  workspaceKey: number;
  client: string;
}

const HELD = `key = $1 and workspace_key = $2 and client = $3 and ${PENDING}`;
const valuesOf = ({ key, workspaceKey, client }: Held) => [key, workspaceKey, client];

export async function heldCall(db: Db, held: Held): Promise<RelayedCall | undefined> {
  const text = `select call from relayed_calls where ${HELD}`;
  return (await db.query<{ call: RelayedCall }>({ name: 'held_call', text, values: valuesOf(held) })).rows[0]?.call;
}

export async function claimCall(db: Db, held: Held): Promise<Claim | undefined> {
  const { rows } = await db.query<Claim>({
    name: 'claim_call',
    text: `update relayed_calls set client = $3
           where key = $1 and workspace_key = $2 and ${PENDING}
             and exists (select from local_workspaces w where w.key = $2 and w.client = $3)
           returning output_chars, recorded_intent as intent`,
    values: valuesOf(held),
  });
  return rows[0];
}

/** A chunk that is sent twice is stored once. */
export async function appendOutput(db: Db, held: Held, offset: number, text: string): Promise<void> {
  await db.query({
    name: 'append_output',
    text: `update relayed_calls set output = array_append(output, $5::json), output_chars = output_chars + $6
           where ${HELD} and output_chars = $4 returning ${WAKE_WAITERS}`,
    values: [...valuesOf(held), offset, JSON.stringify(text), text.length],
  });
}

export async function proposeIntent(db: Db, held: Held, intent: FileIntent): Promise<boolean> {
  const text = `update relayed_calls set intent = $4 where ${HELD} returning ${WAKE_WAITERS}`;
  return (await db.query(text, [...valuesOf(held), intent])).rowCount === 1;
}

export async function answerCall(db: Db, held: Held, answer: Answer): Promise<void> {
  await db.query({
    name: 'answer_call',
    text: `with cleaned_up as (delete from relayed_calls where ${HELD} and session is null returning key),
             answered as (
               update relayed_calls set answer = $4, failed = $5 where ${HELD} and session is not null returning key
             )
           select ${WAKE_WAITERS} from (table cleaned_up union all table answered) as done`,
    values: [...valuesOf(held), answer, answer.error !== undefined],
  });
}
