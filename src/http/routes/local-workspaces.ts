// What `holdfast connect` speaks. No state is kept here, so each request may reach a different API process.
import { z } from 'zod';
import { Refusal } from '../../domain/errors.ts';
import { Leave, POLL_MS, Poll, Report, VALUES, type Work } from '../../domain/relay.ts';
import { Name, parseRequest } from '../../domain/requests.ts';
import type { FileIntent } from '../../domain/tools.ts';
import { CHANNEL } from '../../store/listener.ts';
import { holdLease, localWorkspace, pollsOf, releaseLease } from '../../store/local-workspaces.ts';
import {
  answerCall,
  appendOutput,
  claimCall,
  findWork,
  type Held,
  heldCall,
  proposeIntent,
  readProgress,
} from '../../store/relay.ts';
import { type Call, route } from '../route.ts';

/** Another client's lease runs out without a notification. */
const RECHECK_MS = 1000;

const Address = z.object({ name: Name });
const CallAddress = z.object({ call: z.coerce.number().int() });

async function workspaceKeyOf({ services, request, owner }: Call): Promise<number> {
  return (await localWorkspace(services.database.pool, { ...parseRequest(Address, request.params), owner })).key;
}

/** Yields at once and on every change, for as long as a request may be held. */
async function* whileHeld({ services, signal }: Call, subject: string | number): AsyncGenerator<void> {
  const deadline = Date.now() + POLL_MS;
  for await (const _ of services.listener.changes([CHANNEL.relay], subject, signal, RECHECK_MS)) {
    yield;
    if (Date.now() >= deadline) return;
  }
}

async function poll(call: Call<Poll>): Promise<Work> {
  const { services, body, signal } = call;
  const db = services.database.pool;
  const key = await workspaceKeyOf(call);
  let leased = false;
  let work: Work = { serving: body.serving ?? false, calls: [], dropped: [] };
  for await (const _ of whileHeld(call, pollsOf(key))) {
    // Renewed once for each poll, as only a new poll shows that the client is alive.
    leased ||= await holdLease(db, key, body);
    work = leased
      ? { serving: true, ...(await findWork(db, key, body.working)) }
      : { serving: false, calls: [], dropped: body.working };
    if (work.serving !== body.serving || work.calls.length > 0 || work.dropped.length > 0) break;
  }
  if (services.stopping.aborted) throw new Refusal(503, 'stopping', 'This API process is stopping. Ask again.');
  // A client that is killed closes its socket, and its successor need not wait for the lease to run out.
  if (signal.aborted) await releaseLease(db, key, body.client);
  return work;
}

async function report(call: Call<Report>): Promise<object> {
  const { services, body, request } = call;
  const db = services.database.pool;
  const key = parseRequest(CallAddress, request.params).call;
  const held = { key, workspaceKey: await workspaceKeyOf(call), client: body.client };
  switch (body.type) {
    case 'claim': {
      const claim = await claimCall(db, held);
      if (!claim) throw notYours();
      return claim;
    }
    case 'output':
      await appendOutput(db, held, body.offset, body.text);
      return {};
    case 'intent':
      return { recorded: await awaitRecording(call, held, body.intent) };
    case 'answer': {
      const asked = body.answer.error ? undefined : await heldCall(db, held);
      if (asked) parseRequest(z.object({ answer: z.object({ value: VALUES[asked.method] }) }), body);
      await answerCall(db, held, body.answer);
      return {};
    }
  }
}

async function awaitRecording(call: Call, held: Held, intent: FileIntent): Promise<boolean> {
  const db = call.services.database.pool;
  if (!(await proposeIntent(db, held, intent))) throw notYours();
  for await (const _ of whileHeld(call, held.key)) {
    const progress = await readProgress(db, held.key);
    if (!progress || progress.withdrawn) throw notYours();
    if (progress.recorded_intent?.temp === intent.temp) return true;
  }
  return false;
}

const notYours = () => new Refusal(409, 'call_closed', 'The call is over, or another client has it. Let go of it.');

export const localWorkspaceRoutes = [
  route({
    method: 'post',
    path: '/v1/workspaces/:name/relay/poll',
    summary: 'Serve a local workspace, and wait for its calls',
    body: Poll,
    handle: poll,
  }),
  route({
    method: 'post',
    path: '/v1/workspaces/:name/relay/calls/:call',
    summary: "Claim a local workspace's call, or report its output, its intent or its answer",
    body: Report,
    handle: report,
  }),
  route({
    method: 'post',
    path: '/v1/workspaces/:name/relay/leave',
    summary: 'Stop serving a local workspace',
    body: Leave,
    async handle(call) {
      await releaseLease(call.services.database.pool, await workspaceKeyOf(call), call.body.client);
      return {};
    },
  }),
];
