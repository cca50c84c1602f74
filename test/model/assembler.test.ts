import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ReplyAssembler } from '../../src/model/reply-assembler.ts';
import { delta, finish } from './support.ts';

function assemble(chunks, price = undefined) {
  const heard = [];
  const listener = { onText: (kind, text) => heard.push({ kind, text }), onCall: () => heard.push({ kind: 'call' }) };
  const assembler = new ReplyAssembler(listener, price);
  for (const chunk of chunks) assembler.add(chunk);
  return { ...assembler.finish(), heard };
}

const part = (fields, name, args) => delta({ tool_calls: [{ ...fields, function: { name, arguments: args } }] });
const callsOf = (...chunks) => assemble([...chunks, finish('tool_calls')]).calls;
const oneCall = (args) => callsOf(part({ id: 'a' }, 'read', args))[0];

/** Cuts anywhere, also inside a surrogate pair. */
const cut = (text, size) => text.match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [];

const INDEXES = { counted: (n) => n, fromOne: (n) => n + 1, allZero: () => 0, absent: () => undefined };
const CONTINUATIONS = {
  bare: () => ({}),
  blank: () => ({ id: '', name: '' }),
  nulls: () => ({ id: null, name: null }),
  repeated: (id, name) => ({ id, name }),
};

test('any reply survives any dialect and any cutting', () => {
  const prose = fc.string({ unit: 'grapheme' }).map((text) => `A${text}`);
  const args = fc.dictionary(fc.string(), fc.oneof(prose, fc.integer(), fc.constant({ inner: {} })), { minKeys: 1 });
  const dialect = fc.record({
    index: fc.constantFrom(...Object.keys(INDEXES)),
    continuation: fc.constantFrom(...Object.keys(CONTINUATIONS)),
    reasoningIn: fc.constantFrom('reasoning', 'reasoning_content', 'think', 'thought'),
    ids: fc.boolean(),
    nameFirst: fc.boolean(),
    size: fc.integer({ min: 1, max: 40 }),
    reason: fc.constantFrom('stop', 'tool_calls'),
  });
  const calls = fc.array(fc.record({ name: fc.constantFrom('read', 'shell'), arguments: args }), { maxLength: 4 });

  const property = fc.property(prose, prose, calls, dialect, (reasoning, text, wanted, how) => {
    const tagged = how.reasoningIn.startsWith('th');
    const content = tagged ? `\n<${how.reasoningIn}>${reasoning}</${how.reasoningIn}>\n\n${text}` : text;
    const chunks = [
      ...cut(tagged ? '' : reasoning, how.size).map((piece) => delta({ [how.reasoningIn]: piece })),
      ...cut(content, how.size).map((piece) => delta({ content: piece })),
    ];
    for (const [n, call] of wanted.entries()) {
      const index = INDEXES[how.index](n);
      const id = how.ids ? `call_${n}` : undefined;
      const [first, ...rest] = [...(how.nameFirst ? [''] : []), ...cut(JSON.stringify(call.arguments), how.size)];
      const again = CONTINUATIONS[how.continuation](id, call.name);
      chunks.push(part({ index, id }, call.name, first));
      chunks.push(...rest.map((piece) => part({ index, id: again.id }, again.name, piece)));
    }
    const reply = assemble([...chunks, finish(wanted.length > 0 ? how.reason : 'stop')]);

    expect(reply).toMatchObject({ text, reasoning, finish: 'stop' });
    expect(JSON.stringify(reply.calls.map(({ id: _, ...call }) => call))).toBe(JSON.stringify(wanted));
    for (const { id } of reply.calls) expect(id).toMatch(how.ids ? /^call_\d$/ : /^[A-Za-z0-9]{9}$/);
    const heard = (kind) => reply.heard.filter((piece) => piece.kind === kind).map((piece) => piece.text);
    expect([heard('text').join(''), heard('reasoning').join('')]).toEqual([text, reasoning]);
    expect(heard('text').every((piece) => piece.isWellFormed())).toBe(true);
    expect(heard('call')).toHaveLength(Math.min(1, wanted.length));
  });
  fc.assert(property, { seed: 7, numRuns: 400 });
});

describe('tool calls', () => {
  const readA = { name: 'read', arguments: { path: 'a' } };

  test('interleaved calls are told apart by index', () => {
    const calls = callsOf(
      part({ index: 0, id: 'a' }, 'read', '{"path":'),
      part({ index: 1, id: 'b' }, 'read', '{"path":'),
      part({ index: 0 }, undefined, '"a"}'),
      part({ index: 1 }, undefined, '"b"}'),
    );
    expect(calls.map((call) => call.arguments.path)).toEqual(['a', 'b']);
  });

  test.each([
    ['sent again whole', [part({ id: 'a' }, 'read', '{"path":"a"}'), part({ id: 'a' }, 'read', '{"path":"a"}')]],
    ['opened with {}', [part({ id: 'a' }, 'read', '{}'), part({}, undefined, '{"path":"a"}')]],
    ['with a new id on each fragment', [part({ id: 'a' }, 'read', '{"path"'), part({ id: 'b' }, '', ':"a"}')]],
    ['with its name in fragments', [part({ id: 'a' }, 're', ''), part({}, 'ad', '{"path":"a"}')]],
    ['with its id last', [part({ index: 0 }, 'read', '{"path":"a"}'), part({ index: 0, id: 'a' })]],
    ['followed by an empty one', [part({ index: 0, id: 'a' }, 'read', '{"path":"a"}'), part({ index: 1 }, '', '')]],
    ['with an object as arguments', [part({ id: 'a' }, 'read', { path: 'a' })]],
    ['with arguments encoded twice', [part({ id: 'a' }, 'read', JSON.stringify('{"path":"a"}'))]],
  ])('a call %s is one call', (_, chunks) => {
    expect(callsOf(...chunks)).toEqual([{ id: 'a', ...readA }]);
  });

  test('two calls that share an id stay two', () => {
    const calls = callsOf(part({ id: 'a' }, 'read', '{"path":"a"}'), part({ id: 'a' }, 'read', '{"path":"b"}'));
    expect(calls.map((call) => call.arguments.path)).toEqual(['a', 'b']);
  });

  test.each([undefined, '', ' ', 'null'])('arguments of %j are {}', (args) => {
    expect(oneCall(args)).toEqual({ id: 'a', name: 'read', arguments: {} });
  });

  test.each([
    ['{"path": "a', /not valid JSON/],
    ["{path: 'a'}", /not valid JSON/],
    ['[1]', /must be a JSON object/],
    [`{"a":${'['.repeat(100)}${']'.repeat(100)}}`, /nest more than/],
  ])('arguments %#, which cannot be read, say why', (args, why) => {
    expect(oneCall(args)).toMatchObject({ arguments: {}, malformed: expect.stringMatching(why) });
  });

  test('a call that the output limit cut off is not taken for one without arguments', () => {
    const chunks = [part({ id: 'a' }, 'read', '{"path":"a"}'), part({ id: 'b' }, 'list', ''), finish('length')];
    const [whole, last] = assemble(chunks).calls;
    expect(whole).toEqual({ id: 'a', ...readA });
    expect(last.malformed).toMatch(/cut off/);
  });

  test("Gemini's signature stays with its call, also when it comes alone", () => {
    const extra_content = { google: { thought_signature: 'abc' } };
    const calls = callsOf(part({ id: 'a' }, 'read', '{}'), part({ extra_content }), part({ id: 'b' }, 'read', '{}'));
    expect(calls.map(({ echo }) => echo)).toEqual([{ extra_content }, undefined]);
  });
});

describe('text and reasoning', () => {
  test('reasoning under two names is shown once, and each goes back under its own', () => {
    const reply = assemble([delta({ reasoning: 'Hm', reasoning_content: 'Hm' }), delta({ content: 'Yes' }, 'stop')]);
    expect(reply).toMatchObject({ reasoning: 'Hm', text: 'Yes', echo: { reasoning: 'Hm', reasoning_content: 'Hm' } });
  });

  test('fragments of reasoning_details are joined into signed blocks', () => {
    const detail = (fields) => delta({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
    const encrypted = { type: 'reasoning.encrypted', data: 'x', index: 0 };
    const fragments = [{ text: 'One ' }, { text: 'two', signature: '' }, { signature: 's' }, encrypted, encrypted];
    const { reasoning, echo } = assemble([...fragments.map(detail), finish('stop')]);
    expect(reasoning).toBe('One two');
    expect(echo.reasoning_details).toEqual([
      { type: 'reasoning.text', index: 0, text: 'One two', signature: 's' },
      encrypted,
      encrypted,
    ]);
  });

  test('content may be a list of parts', () => {
    const thinking = { type: 'thinking', thinking: [{ type: 'text', text: 'Hm' }] };
    const reply = assemble([delta({ content: [thinking, { type: 'text', text: 'Yes' }] }, 'stop')]);
    expect(reply).toMatchObject({ reasoning: 'Hm', text: 'Yes' });
  });

  test.each(['Use <think> tags</think>.', '<th', '<thinker>'])('%j is ordinary text', (content) => {
    expect(assemble([delta({ content }, 'stop')])).toMatchObject({ text: content, reasoning: '' });
  });

  test('a refusal is the answer', () => {
    expect(assemble([delta({ content: null, refusal: 'I cannot.' }, 'stop')]).text).toBe('I cannot.');
  });

  test('other choices are ignored', () => {
    const second = { choices: [{ index: 1, delta: { content: 'No' } }] };
    expect(assemble([second, delta({ content: 'Yes' }, 'stop')]).text).toBe('Yes');
  });
});

describe('endings', () => {
  test.each([
    ['eos', 'stop'],
    ['length', 'length'],
    ['model_length', 'length'],
    ['MAX_TOKENS', 'length'],
    ['content_filter', 'content_filter'],
    ['content_filter: PROHIBITED_CONTENT', 'content_filter'],
    ['sensitive', 'content_filter'],
  ])('%s means %s, whatever follows it', (reason, meaning) => {
    const chunks = [delta({ content: 'Half' }, reason), { choices: [{}] }, finish(null), finish('stop')];
    expect(assemble(chunks).finish).toBe(meaning);
  });

  test.each(['error', 'abort', 'insufficient_system_resource', 'function_call_filter: MALFORMED_FUNCTION_CALL'])(
    '%s fails the attempt',
    (reason) => expect(() => assemble([delta({ content: 'Half' }, reason)])).toThrow(reason),
  );

  test('a promise of calls with none to show fails the attempt', () => {
    expect(() => assemble([finish('tool_calls')])).toThrow('neither an answer nor a tool call');
  });
});

describe('usage', () => {
  const counts = { prompt_tokens: 1000, completion_tokens: 100 };
  const usageOf = (chunk, price = undefined) => assemble([delta({ content: 'Hi' }, 'stop'), chunk], price).usage;

  test.each([{ prompt_tokens_details: { cached_tokens: 800 } }, { prompt_cache_hit_tokens: 800 }])(
    'cached input has its own price: %j',
    (cached) => {
      const usage = usageOf({ usage: { ...counts, ...cached, cost: 9 } }, { input: 10, output: 30, cached_input: 1 });
      expect(usage).toEqual({ input_tokens: 1000, output_tokens: 100, cost_usd: 0.0058 });
    },
  );

  test.each([{ x_groq: { usage: counts } }, { choices: [{ usage: counts }] }])('is found in %j', (chunk) => {
    expect(usageOf(chunk)).toEqual({ input_tokens: 1000, output_tokens: 100 });
  });

  test("with one's own key at OpenRouter, the upstream bill counts too", () => {
    const usage = { ...counts, cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 5 } };
    expect(usageOf({ usage }).cost_usd).toBe(5.25);
  });
});
