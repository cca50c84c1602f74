// `npm run record-histories`: takes tasks down every path of the workflow, and keeps Temporal's histories of them.
// Each version has a set of its own, since tasks that an older one began must still replay.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import proto from '@temporalio/proto';
import manifest from '../../package.json' with { type: 'json' };
import { startStack } from '../support/stack.ts';
import { call, clientOf, ended, holding, pendingDecision, scenes, together } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const FOLDER = join(import.meta.dirname, 'histories', manifest.version);

const model = scenes();
const stack = await startStack({ script: model.script, env: { HOLDFAST_TASK_QUEUE: 'holdfast' } });
const client = clientOf(stack);
const connection = Connection.lazy({ address: stack.temporalAddress });
const { workflow } = new Client({ connection, namespace: stack.temporalNamespace, identity: 'operator' });

const echo = call('shell', { command: 'echo hello' });
const stalling = () => holding('Half');

async function start(id: string, replies, request = {}) {
  const { input, requests } = model.add(...replies);
  const task = await client.submit({ id, input, ...request });
  await until(() => requests.length, `${id} to begin`);
  return task;
}

const PATHS = {
  async tools(id) {
    const read = call('read', { path: 'missing' });
    await start(id, [together(call('write', { path: 'a', content: 'a' }), call('list'), read, echo), 'Done.']);
  },
  async decisions(id) {
    await start(id, [echo, echo, 'Done.'], { permissions: { shell: 'ask' }, limits: { decision_seconds: 2 } });
    await client.decide(id, (await pendingDecision(client, id)).id, { approve: true });
  },
  async 'hand-sent-signals'(id) {
    await start(id, [stalling, echo, 'Done.'], { permissions: { shell: 'ask' } });
    const handle = workflow.getHandle(id);
    await handle.signal('steer', 42);
    await handle.signal('message', { input: 'And then this.', queue: true });
    await handle.signal('steer', { input: 'Turn left.' });
    await handle.signal('decision', { id: (await pendingDecision(client, id)).id, approve: true });
  },
  'ordinary-stages': (id) => start(id, ['Done.'], { workspace: { mode: 'local', name: 'away' } }),
  'back-off': (id) => start(id, [{ status: 503 }, 'Done.']),
  compaction(id) {
    const overflow = { status: 400, error: { error: { code: 'context_length_exceeded', message: 'Too long.' } } };
    const bulk = call('shell', { command: 'seq 1500' });
    return start(id, [bulk, bulk, bulk, overflow, 'A summary.', 'Done.']);
  },
  subagents: (id) => start(id, [call('spawn_agent', { task: model.add('Found.').input }), 'Done.']),
  'continue-as-new': (id) =>
    start(id, [...Array(35).fill(call('list')), call('shell', { command: 'sleep 1' }), 'Done.']),
  async cancel(id) {
    await start(id, [stalling]);
    await client.cancel(id);
  },
  async 'workflow-cancel'(id) {
    await start(id, [stalling]);
    await workflow.getHandle(id).cancel();
  },
  async recovery(id) {
    const { workspace } = await start(id, [stalling, 'Done.']);
    rmSync(workspace.path, { recursive: true });
    await stack.workers[0].restart();
    await until(async () => (await workflow.getHandle(id).describe()).raw.pendingActivities[0].attempt > 1, 'a retry');
    await client.cancel(id);
  },
};

/** Of the same length, so that the encoding stays valid. */
const blanked = (bytes: string, secret: string) => bytes.replaceAll(secret, 'x'.repeat(secret.length));

async function save(name: string, history) {
  const encoded = Buffer.from(proto.temporal.api.history.v1.History.encode(history).finish()).toString('latin1');

  const local = [stack.dataDir, join(import.meta.dirname, '../..')].reduce(blanked, encoded);
  const bytes = local.replaceAll(`@${hostname()}`, `@${'x'.repeat(hostname().length)}`);
  writeFileSync(join(FOLDER, `${name}.pb.gz`), gzipSync(Buffer.from(bytes, 'latin1')));
}

try {
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER, { recursive: true });
  for (const [id, walk] of Object.entries(PATHS)) {
    await walk(id);
    console.log(id, (await ended(client, id)).phase);
    const handle = workflow.getHandle(id);
    await handle.result().catch(() => {});
    let runId = (await handle.describe()).raw.workflowExecutionInfo.firstRunId;
    for (let execution = 1; runId; execution++) {
      const history = await workflow.getHandle(id, runId).fetchHistory();
      await save(`${id}.${execution}`, history);
      runId = history.events.at(-1).workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    }
  }
} finally {
  await connection.close();
  await stack.stop();
}
