import { afterAll, expect, test } from 'vitest';
import { sceneStack } from '../support/scene-stack.ts';
import { makeScratch, removeScratch } from '../support/scratch.ts';
import { createNamespace } from '../support/shared-servers.ts';
import { call, ended, pendingDecision } from '../support/tasks.ts';
import { until } from '../support/wait.ts';
import { holdfastAttributes, temporalClient } from './temporal.ts';
import { makeCertificates, startTlsProxy } from './tls-proxy.ts';

const API_KEY = 'temporal-api-key';
const SERVER_NAME = 'temporal.test';

const folder = makeScratch('tls');
const files = makeCertificates(folder, SERVER_NAME);
const { address, namespace } = await createNamespace();
const proxy = await startTlsProxy(address, files, API_KEY);
afterAll(() => removeScratch(folder).then(proxy.close));

const temporal = temporalClient(address, namespace);
const { stack, model, client } = await sceneStack({
  env: {
    TEMPORAL_ADDRESS: proxy.address,
    TEMPORAL_NAMESPACE: namespace,
    TEMPORAL_API_KEY: API_KEY,
    TEMPORAL_TLS: undefined,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: files.ca,
    TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
  },
});

const submit = async (request) =>
  (await stack.request('POST', '/v1/tasks', request, { 'Holdfast-Owner': 'ann' })).body.id;
const credentialsOf = (wanted) => proxy.calls.filter(({ method }) => method === wanted).map(({ by }) => by);

test('with an API key over TLS, a long task runs and keeps its search attributes across continue-as-new', async () => {
  const { input } = model.add(({ results }) => (results.length < 45 ? call('list') : 'Done.'));
  const id = await submit({ input });
  expect(await ended(client, id)).toMatchObject({ phase: 'COMPLETED' });
  expect(new Set(proxy.calls.map(({ by }) => by))).toEqual(new Set(['key']));
  expect(stack.logs.join()).not.toContain(API_KEY);

  const { events } = await temporal.workflow.getHandle(id).fetchHistory();
  expect(events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBeTruthy();
  expect(await holdfastAttributes(temporal, id)).toEqual({ HoldfastOwner: 'ann', HoldfastModel: 'scripted' });
  await until(async () => (await temporal.workflow.count("HoldfastOwner = 'ann'")).count > 1, 'every execution');
});

test('a process asks once which search attributes there are, and subagents get them too', async () => {
  const child = model.add(call('ask_user', { questions: [{ text: 'Well?' }] }));
  const asked = credentialsOf('CountWorkflowExecutions').length;
  await ended(client, await submit({ input: 'Hello' }));
  expect(credentialsOf('CountWorkflowExecutions')).toHaveLength(asked);

  const id = await submit({ input: model.add(call('spawn_agent', { task: child.input })).input });
  const { subagent } = await pendingDecision(client, id);
  expect(await holdfastAttributes(temporal, subagent)).toEqual({ HoldfastOwner: 'ann', HoldfastModel: 'scripted' });
});

test('a client certificate serves as well as a key', async () => {
  for (const role of [stack.api, stack.workers[0]]) {
    delete role.launch.env.TEMPORAL_API_KEY;
    role.launch.env.TEMPORAL_TLS_CLIENT_CERT_PATH = files.client.cert;
    role.launch.env.TEMPORAL_TLS_CLIENT_KEY_PATH = files.client.key;
  }
  await Promise.all([stack.api.restart(), stack.workers[0].restart()]);
  const id = await submit({ input: 'Hello' });
  expect(await ended(client, id)).toMatchObject({ phase: 'COMPLETED' });
  expect((await stack.request('GET', `/v1/tasks/${id}/history`)).status).toBe(200);
  expect(credentialsOf('SignalWithStartWorkflowExecution').at(-1)).toBe('certificate');
  expect(credentialsOf('RespondWorkflowTaskCompleted').at(-1)).toBe('certificate');
});
