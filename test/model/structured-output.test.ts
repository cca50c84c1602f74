import { describe, expect, test } from 'vitest';
import { mismatch, schemaProblem } from '../../src/domain/json-schema.ts';
import { readOutput } from '../../src/model/structured-output.ts';

const PERSON = {
  type: 'object',
  properties: { name: { type: 'string' } },
  required: ['name'],
  additionalProperties: false,
};

describe('an answer', () => {
  const json = '{"name": "a ``` b"}';

  test.each([
    ` ${json}\n`,
    `\`\`\`json\n${json}\n\`\`\``,
    `\`\`\`${json}\`\`\``,
    `Here it is:\r\n\r\n\`\`\`JSON\r\n${json}\r\n\`\`\`\r\nDone.`,
    `I ran:\n\`\`\`sh\nls\n\`\`\`\nSo:\n\`\`\`\n${json}\n\`\`\``,
  ])('is read from %j', async (text) => {
    expect(await readOutput(text, PERSON)).toEqual({ json: { name: 'a ``` b' } });
  });

  test('may be null', async () => {
    expect(await readOutput('null', { type: 'null' })).toEqual({ json: null });
  });

  test.each([
    ['Sorry, no.', /not valid JSON/],
    ['{"name": 1, "age": 2}', /additional properties: "age"; \/name must be string/],
    ['['.repeat(100) + ']'.repeat(100), /nests more than/],
  ])('that is wrong is told why (%#)', async (text, why) => {
    expect((await readOutput(text, PERSON)).problem).toMatch(why);
  });
});

describe('a schema', () => {
  test.each([
    [{ $schema: 'http://json-schema.org/draft-07/schema#', items: [{ type: 'string' }] }, ['a'], [1]],
    [{ $schema: 'https://json-schema.org/draft/2020-12/schema', prefixItems: [{ type: 'string' }] }, ['a'], [1]],
    [{ items: [{ type: 'string' }] }, ['a'], [1]],
    [{ $ref: '#/$defs/a', $defs: { a: { enum: ['x'] } } }, 'x', 'y'],
    [{ type: 'string', pattern: '^[a-z\\_]+$', format: 'unheard-of', 'x-note': 1 }, 'a_b', 'A'],
    [{ $async: true, type: 'string' }, 'a', 1],
    [{ required: ['toString'] }, { toString: 1 }, {}],
  ])('such as %j is applied', async (schema, good, bad) => {
    expect(await schemaProblem(schema)).toBeUndefined();
    expect(await mismatch(schema, good)).toBeUndefined();
    expect(await mismatch(schema, bad)).toMatch(/must/);
  });

  test.each([
    [{ type: 'text' }, /\/type must be equal to one of/],
    [{ pattern: '(' }, /Invalid regular expression/],
    [{ $ref: '#/$defs/missing' }, /can't resolve reference/],
  ])('such as %j is refused', async (schema, why) => {
    expect(await schemaProblem(schema)).toMatch(why);
  });

  test('shares nothing with another that has its $id', async () => {
    const $id = 'urn:example:shared';
    expect(await mismatch({ $id, type: 'string' }, 'a')).toBeUndefined();
    expect(await mismatch({ $id, type: 'number' }, 1)).toBeUndefined();
    expect(await schemaProblem({ $ref: $id })).toMatch(/can't resolve/);
  });

  test('cannot hang the process', async () => {
    const schema = { pattern: '^(a+)+$' };
    expect(await mismatch(schema, `${'a'.repeat(60)}!`)).toMatch(/takes more than/);
    expect(await mismatch(schema, 'aaa')).toBeUndefined();
    expect(await mismatch({ allOf: [{ $ref: '#' }] }, 1)).toMatch(/cannot be/);
  });
});
