import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readChunks } from '../../src/model/chunks.ts';
import { ReplyAssembler } from '../../src/model/reply-assembler.ts';
import { outcomeOf } from './support.ts';

const folder = process.env.PROVIDER_STREAMS ?? resolve(import.meta.dirname, '../../../shared/provider-streams');
const present = existsSync(join(folder, 'expected.json'));
const expected = present ? JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8')) : {};
const recording = (name) => readFileSync(join(folder, name));

/** Over a socket, the kernel would join the pieces again. */
async function readInPieces(bytes, sizes) {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1).length) {
    pieces.push(bytes.subarray(at, at + sizes[pieces.length % sizes.length]));
  }
  const reply = new ReplyAssembler({ onText() {}, onCall() {} });
  await readChunks(Readable.from(pieces).setEncoding('utf8'), (chunk) => reply.add(chunk));
  return reply.finish();
}

describe.skipIf(!present)(
  'recorded provider streams (skipped unless PROVIDER_STREAMS or the default folder has them)',
  () => {
    test.each(Object.keys(expected))('%s is read the same however it is split', async (name) => {
      const reply = await outcomeOf({ raw: recording(name) });
      expect(reply.calls.map((call) => ({ name: call.name, arguments: call.arguments }))).toEqual(expected[name]);
      expect(reply.finish).toBe('stop');
      expect(reply.usage.input_tokens).toBeGreaterThan(0);

      const splits = fc.sample(fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 }), { seed: 1, numRuns: 5 });
      for (const sizes of [[1], ...splits]) expect(await readInPieces(recording(name), sizes)).toEqual(reply);
    });

    test('reasoning that xAI counts apart is charged as output, at its own price', async () => {
      const { usage, reasoning, text } = await outcomeOf({ raw: recording('xai-grok-code-fast-parallel.sse') });
      expect(usage).toEqual({ input_tokens: 466, output_tokens: 334, cost_usd: 0.00055964 });
      expect(reasoning).toMatch(/^The user asked/);
      expect(text).toBe('');
    });

    test("OpenRouter's cost and Gemini's encrypted reasoning are kept", async () => {
      const { usage, echo } = await outcomeOf({ raw: recording('openrouter-gemini-parallel.sse') });
      expect(usage.cost_usd).toBe(0.00008725);
      expect(echo.reasoning_details).toMatchObject([{ type: 'reasoning.encrypted', format: 'google-gemini-v1' }]);
    });
  },
);
