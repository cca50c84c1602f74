import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, test } from 'vitest';
import { ROUTES } from '../../src/http/routes/index.ts';
import { sceneStack } from '../support/scene-stack.ts';
import { call, ended, pendingDecision, watch } from '../support/tasks.ts';
import { until } from '../support/wait.ts';

const { stack, model, client } = await sceneStack();
const document = await (await fetch(`${stack.url}/openapi.json`)).json();
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(document, 'api');

function faultsIn(value, ...path) {
  const pointer = path.map((key) => encodeURIComponent(String(key).replaceAll('/', '~1'))).join('/');
  const validate = ajv.getSchema(`api#/${pointer}`);
  return validate(value) ? [] : validate.errors;
}

const faultsAs = (name, value) => faultsIn(value, 'components', 'schemas', name);

/** Makes a request, and holds it and its answer to the document. */
async function checked(method, template, { body = undefined, query = '', ...params } = {}) {
  const path = template.replace(/\{(\w+)\}/g, (_, name) => params[name]);
  const answer = await stack.request(method.toUpperCase(), path + query, body);
  const { requestBody, responses } = document.paths[template][method];
  const operation = ['paths', template, method];
  if (typeof body === 'object') {
    expect(faultsIn(body, ...operation, 'requestBody', 'content', 'application/json', 'schema')).toEqual([]);
  }
  expect(requestBody !== undefined).toBe(body !== undefined);
  const { $ref } = responses[answer.status] ?? responses[`${String(answer.status)[0]}XX`];
  const place = $ref ? $ref.split('/').slice(1) : [...operation, 'responses', answer.status];
  const type = answer.headers.get('content-type')?.split(';')[0];
  const { content } = place.reduce((node, key) => node[key], document);
  expect(type ? content[type] : !content, `${path} as ${type}`).toBeTruthy();
  if (type === 'application/json') expect(faultsIn(answer.body, ...place, 'content', type, 'schema'), path).toEqual([]);
  return answer;
}

test('is valid OpenAPI 3.1, with every route and named schemas', async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
  const operations = Object.values(document.paths).flatMap(Object.values);
  expect(new Set(operations.map(({ summary }) => summary))).toEqual(new Set(ROUTES.map(({ summary }) => summary)));
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
  const { post } = document.paths['/v1/tasks'];
  expect(post.responses[202].content['application/json'].schema).toEqual({ $ref: '#/components/schemas/Task' });
  expect(post.parameters).toContainEqual({ $ref: '#/components/parameters/IdempotencyKey' });
  expect(document.components.schemas.Task.properties.usage).toEqual({ $ref: '#/components/schemas/Usage' });
  expect(faultsAs('CreateTaskRequest', { input: 'Hi', limits: { rounds: 0 } })).not.toEqual([]);
  expect(faultsAs('StreamEvent', { type: 'turn.invented' })).not.toEqual([]);
});

test('real requests, answers and events fit it', async () => {
  const { input } = model.add({ text: 'Asking.', ...call('shell', { command: 'echo hi | tee file' }) }, 'Done.');
  const id = 'described';
  const request = { id, input, permissions: { shell: 'ask' }, workspace: { name: 'w' } };
  await checked('post', '/v1/tasks', { body: request });
  const watcher = watch(client, id);
  const decision = (await pendingDecision(client, id)).id;
  await checked('post', '/v1/tasks/{id}/messages', { id, body: { input: 'Next', queue: true } });
  await checked('get', '/v1/tasks/{id}/queue', { id });
  await checked('get', '/v1/tasks/{id}', { id });
  await checked('post', '/v1/tasks/{id}/decisions/{decision}', { id, decision, body: { approve: true } });
  await ended(client, id);
  await checked('put', '/v1/workspaces/{name}/files/{path}', { name: 'w', path: 'a/b', body: 'bytes' });

  for (const [path, { get }] of Object.entries(document.paths)) {
    if (!get || /events|images/.test(path)) continue;
    expect((await checked('get', path, { id, name: 'w', path: 'a/b' })).status, path).toBeLessThan(300);
  }
  await checked('get', '/v1/tasks/{id}/turns', { id, query: '?format=ui' });
  expect((await checked('post', '/v1/tasks', { body: request })).status).toBe(409);
  expect((await checked('get', '/v1/tasks/{id}', { id: 'none' })).status).toBe(404);
  await checked('post', '/v1/tasks/{id}/rewind', { id, body: {} });
  await checked('delete', '/v1/tasks/{id}', { id });

  await until(() => watcher.events.at(-1).type === 'task.deleted', 'the last event');
  expect(watcher.events.flatMap((event) => faultsAs('StreamEvent', event))).toEqual([]);
});
