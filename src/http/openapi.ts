// The OpenAPI document, made from the route table and the schemas that check its requests.
import { z } from 'zod';
import * as requests from '../domain/requests.ts';
import * as views from '../domain/views.ts';
import { type Answer, type Route, route } from './route.ts';
import { StreamFrame } from './stream-frame.ts';
import { ChatRequest, UiMessage, UiPart } from './ui-messages/protocol.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

const JSON_TYPE = 'application/json';
const NAMED = {
  ...requests,
  ...views,
  Json: requests.ToolOutputAnswer.shape.output,
  Error: z.object({ error: views.ProblemView }),
  StreamEvent: StreamFrame,
  ChatRequest,
  UiMessage,
  UiPart,
};

const ref = (section: string, name: string) => ({ $ref: `#/components/${section}/${name}` });
const header = (name: string, description: string) => ({ name, in: 'header', description, schema: { type: 'string' } });
const failure = (description: string) => ({
  description,
  content: { [JSON_TYPE]: { schema: ref('schemas', 'Error') } },
});

const SHARED = {
  securitySchemes: { key: { type: 'http', scheme: 'bearer', description: 'The value of HOLDFAST_API_KEY.' } },
  parameters: {
    Owner: header('Holdfast-Owner', "Scopes the call to this owner's tasks, workspaces and idempotency keys."),
    IdempotencyKey: header('Idempotency-Key', 'The same key and body gives the same answer; another body, 409.'),
  },
  responses: {
    Refused: failure('The request was turned down and nothing was stored. The message names cause and remedy.'),
    Unauthorized: failure('The key is missing or wrong.'),
    Unavailable: failure('A fault of the server. After a 503, try again with the same Idempotency-Key.'),
  },
};

/** Gives the route that describes `routes` and itself. */
export function openApiRoute(routes: Route[]): Route {
  let document: object | undefined;
  const own = route({
    method: 'get',
    path: '/openapi.json',
    summary: 'This document',
    open: true,
    answer: requests.JsonObject,
    handle({ services }) {
      document ??= describeApi([...routes, own], services.version);
      return document;
    },
  });
  return own;
}

function describeApi(routes: Route[], version: string): object {
  const { named, schemaOf } = convert(routes.flatMap(schemasIn));
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    for (const path of templatesOf(route.path)) {
      paths[path] = { ...paths[path], [route.method]: operation(route, path, schemaOf) };
    }
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Holdfast', version, description: 'AI agent tasks that outlive the processes running them.' },
    servers: [{ url: '/' }],
    security: [{ key: [] }],
    paths,
    components: { ...SHARED, schemas: named },
  };
}

const answersOf = ({ answer = [] }: Route) => [answer].flat().map(spelledOut);

function spelledOut(answer: Answer): { type: string; schema?: z.ZodType } {
  if (typeof answer === 'string') return { type: answer };
  return answer instanceof z.ZodType ? { type: JSON_TYPE, schema: answer } : answer;
}

const schemasIn = (route: Route): z.ZodType[] =>
  [route.body, route.query, ...answersOf(route).map(({ schema }) => schema)].filter((schema) => schema !== undefined);

/** Converts all in one go, so that wherever a named schema occurs it is referred to. */
function convert(used: z.ZodType[]) {
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(NAMED)) if (schema instanceof z.ZodType) registry.add(schema, { id });
  for (const [index, schema] of used.entries()) if (!registry.has(schema)) registry.add(schema, { id: `${index}` });
  // As "input", an answer's objects stay open to fields that a later version adds.
  const { schemas } = z.toJSONSchema(registry, { io: 'input', uri: (id) => ref('schemas', id).$ref });
  const bare = (id: string): JsonSchema => ({ ...schemas[id], $id: undefined, $schema: undefined });
  return {
    named: Object.fromEntries(Object.keys(schemas).flatMap((id) => (id in NAMED ? [[id, bare(id)]] : []))),
    schemaOf(schema: z.ZodType): JsonSchema {
      const id = registry.get(schema)?.id ?? '';
      return id in NAMED ? ref('schemas', id) : bare(id);
    },
  };
}

/** OpenAPI has no optional path segments, so a path with Express's `{…}` is two. */
function templatesOf(path: string): string[] {
  const variants = new Set([path.replace(/\{.*\}/, ''), path.replace(/[{}]/g, '')]);
  return [...variants].map((variant) => variant.replace(/[:*](\w+)/g, '{$1}'));
}

function operation(route: Route, path: string, schemaOf: (schema: z.ZodType) => JsonSchema): object {
  const { method, summary, open, body, upload, query, status = 200, otherwise = {} } = route;
  const content = answersOf(route).map(({ type, schema }) => [type, schema ? { schema: schemaOf(schema) } : {}]);
  const requestBody = body
    ? { required: !body.safeParse({}).success, content: { [JSON_TYPE]: { schema: schemaOf(body) } } }
    : upload && { required: true, content: { [upload]: {} } };
  return {
    operationId: method + path.replace(/^\/v1/, '').replace(/\W+(\w?)/g, (_, first: string) => first.toUpperCase()),
    summary,
    security: open && [],
    parameters: [...pathParameters(path), ...(query ? queryParameters(schemaOf(query)) : []), ...headersOf(route)],
    requestBody,
    responses: {
      [status]: { description: 'Success.', content: content.length > 0 ? Object.fromEntries(content) : undefined },
      ...Object.fromEntries(Object.entries(otherwise).map(([code, description]) => [code, { description }])),
      ...(!open && { 401: ref('responses', 'Unauthorized') }),
      '4XX': ref('responses', 'Refused'),
      '5XX': ref('responses', 'Unavailable'),
    },
  };
}

const pathParameters = (path: string): object[] =>
  [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));

const queryParameters = ({ properties = {}, required = [] }: JsonSchema): object[] =>
  Object.entries(properties).map(([name, schema]) => ({
    name,
    in: 'query',
    required: required.includes(name),
    schema,
  }));

const headersOf = ({ open, method, headers = {} }: Route): object[] => [
  ...(open ? [] : [ref('parameters', 'Owner')]),
  ...(method === 'post' ? [ref('parameters', 'IdempotencyKey')] : []),
  ...Object.entries(headers).map(([name, description]) => header(name, description)),
];
