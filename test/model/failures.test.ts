import { afterEach, describe, expect, test, vi } from 'vitest';
import { scriptedProvider } from '../support/scripted-provider.ts';
import { ask, delta, outcomeOf, sse, streamed } from './support.ts';

afterEach(() => vi.unstubAllEnvs());

/** The bodies in which providers wrap their words. */
const openai = (code) => (message) => ({ error: { message, code } });
const flat = (message) => ({ object: 'error', message });
const bare = (message) => ({ error: message });
const gemini = (message) => [{ error: { message, status: 'INVALID_ARGUMENT' } }];
const fastApi = (detail) => ({ detail });
const openRouter = (message) => ({
  error: { message: 'Provider returned error', metadata: { raw: JSON.stringify(openai()(message)) } },
});

test.each([
  ['fatal', 401, openai('invalid_api_key'), 'Incorrect API key provided'],
  ['fatal', 429, openai('insufficient_quota'), 'You exceeded your current quota'],
  ['fatal', 402, openai(), 'Insufficient Balance'],
  ['fatal', 404, bare, 'model "qwen" not found, try pulling it first'],
  ['fatal', 404, fastApi, 'Not Found'],
  ['fatal', 400, gemini, 'API key not valid.'],
  ['fatal', 400, openai('content_filter'), 'The prompt triggered the content management policy.'],
  ['fatal', 400, openai(), 'max_tokens is too large: 100000. This model supports at most 16384 completion tokens'],
  ['fatal', 400, openai(), 'Invalid schema for function read_image'],
  ['fatal', 500, openai(500), 'tools param requires --jinja flag'],
  ['transient', 429, openai('rate_limit_exceeded'), 'Rate limit reached on tokens per min'],
  ['transient', 429, gemini, 'You exceeded your current quota, please check your plan and billing details.'],
  ['transient', 400, openai('tool_use_failed'), 'Failed to call a function.'],
  ['transient', 408, openai(), 'Timed out'],
  ['transient', 498, openai(), 'Flex tier capacity exceeded'],
  ['transient', 503, openai(503), 'Loading model'],
  ['transient', 529, openRouter, 'Overloaded'],
  ['overflow', 400, openai('context_length_exceeded'), 'Too much.'],
  ['overflow', 400, flat, "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens."],
  ['overflow', 400, flat, 'max_tokens must be at least 1, got -186.'],
  ['overflow', 400, flat, 'Prompt contains 40000 tokens, too large for model with 32768 maximum context length'],
  ['overflow', 500, openai(500), 'the request exceeds the available context size, try increasing it'],
  ['overflow', 500, openai(), 'no user query found in messages'],
  ['overflow', 400, gemini, 'The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).'],
  ['overflow', 400, openRouter, 'prompt is too long: 213462 tokens > 200000 maximum'],
  ['overflow', 400, bare, "This model's maximum prompt length is 131072 but the request contains 200000 tokens."],
  ['overflow', 429, openai('rate_limit_exceeded'), 'Request too large for gpt-4o on tokens per min (TPM)'],
  ['overflow', 413, openai(), 'Payload Too Large'],
])('%s: %i with body %# is shown in its own words', async (kind, status, wrap, words) => {
  const { model, requests } = await scriptedProvider(() => ({ status, error: wrap(words) }));
  await expect(ask(model)).rejects.toMatchObject({ kind, message: expect.stringContaining(words) });
  expect(requests).toHaveLength(1);
});

test.each([
  ['image_rejected', 400, 'You uploaded an unsupported image.'],
  ['image_rejected', 404, 'No endpoints found that support image input'],
  ['image_rejected', 500, 'image input is not supported - hint: you may need to provide the mmproj'],
  ['image_rejected', 400, 'Invalid parameter.'],
  ['transient', 429, 'Too many images per minute'],
  ['transient', 500, 'Internal error'],
  ['fatal', 401, 'No access'],
])('%s: %i "%s" to a request with an image', async (kind, status, error) => {
  const messages = [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:,' } }] }];
  expect((await outcomeOf({ status, error }, { messages })).kind).toBe(kind);
});

describe('an error inside a 200', () => {
  const HALF = sse(delta({ content: 'Half' }));
  const error = (code, message = 'The reason') => ({ code, message });

  test.each([
    ['transient', HALF + sse({ error: error(502) })],
    ['transient', HALF + sse({ error: 'The reason' })],
    ['transient', HALF + sse({ choices: [{ finish_reason: 'error', error: error('server_error') }] })],
    ['transient', `${HALF}event: error\ndata: The reason\n\n`],
    ['transient', HALF + JSON.stringify([{ error: error(503) }], null, 2)],
    ['fatal', HALF + sse({ error: error(402) })],
    ['fatal', sse({ object: 'error', ...error(400) })],
    ['fatal', sse({ error: { type: 'invalid_request_error', message: 'The reason' } })],
    ['fatal', JSON.stringify({ error: error('insufficient_quota') })],
    ['overflow', `error: ${JSON.stringify(error(400, 'The reason: it exceeds the available context size'))}\n\n`],
  ])('is %s by its inner code (%#)', async (kind, raw) => {
    expect(await outcomeOf({ raw })).toMatchObject({ kind, message: expect.stringContaining('The reason') });
  });

  test('still reports what was spent', async () => {
    const { usage } = await streamed({ usage: { prompt_tokens: 9, completion_tokens: 2 }, error: error(500) });
    expect(usage).toEqual({ input_tokens: 9, output_tokens: 2 });
  });

  test('a web page points at the base URL', async () => {
    const failure = await outcomeOf({ raw: '<!doctype html>\n<title>Chat</title>' });
    expect(failure).toMatchObject({ kind: 'fatal', message: expect.stringContaining('base_url') });
  });
});

test.each([
  [2000, { headers: { 'retry-after': '2' } }],
  [259_200_000, { headers: { 'retry-after': '259200' } }],
  [150, { headers: { 'retry-after': '1', 'retry-after-ms': '150' } }],
  [1000, { status: 402, headers: { 'retry-after': '1' } }],
  [86_400, { error: 'Rate limit reached. Please try again in 1m26.4s.' }],
  [37_000, { error: [{ error: { message: 'Slow down', details: [{ retryDelay: '37s' }] } }] }],
  [undefined, { headers: { 'retry-after': 'soon' } }],
  [undefined, { headers: { 'retry-after': 'Wed, 21 Oct 2015 07:28:00 GMT' } }],
])('the wait is %s ms for %j', async (retryAfterMs, reply) => {
  expect(await outcomeOf({ status: 429, ...reply })).toMatchObject({ kind: 'transient', retryAfterMs });
});

test('the wait may be a date', async () => {
  const headers = { 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() };
  expect((await outcomeOf({ status: 503, headers })).retryAfterMs / 3_600_000).toBeCloseTo(1, 1);
});

test("a proxy's page is cut down to its words", async () => {
  const page = `<html><style>p { color: red }</style><h1>502 Bad Gateway</h1>${'<p>nginx</p>'.repeat(1000)}`;
  const { message } = await outcomeOf({ status: 502, error: page });
  expect(message).toMatch(/^Model "main" answered 502: 502 Bad Gateway nginx/);
  expect(message.length).toBeLessThanOrEqual(2000);
});

test('a key that the provider quotes is hidden', async () => {
  vi.stubEnv('TEST_KEY', 'sk-very-secret-key');
  const settings = { api_key_env: 'TEST_KEY', headers: { 'X-Gateway-Auth': 'Bearer another-secret' } };
  const failure = await outcomeOf({ status: 401, error: 'Bad: sk-very-secret-key, another-secret' }, {}, settings);
  expect(failure.message).toBe('Model "main" answered 401: Bad: [hidden], [hidden]');
  expect(failure.cause).toBeUndefined();
});
