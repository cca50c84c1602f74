import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_RESULT_BYTES, MAX_RESULT_LINES } from '../../src/domain/limits.ts';
import { replaceText } from '../../src/tools/replace-text.ts';
import { truncateResult } from '../../src/tools/truncate.ts';

const SEEDED = { seed: 20_270_102, numRuns: 1000 };
const textOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });
const saved = textOf('a', 'b', '\n', '\r\n', '😀', '😁', '\uFEFF', ' ');
const typed = textOf('a', 'b', '\n', '$&', '$$', '😀', '😁');
const plain = (text: string) => text.replaceAll('\r\n', '\n');

test('an edit replaces its match and keeps every byte around it', () => {
  fc.assert(
    fc.property(saved, saved, saved, typed, (before, inner, after, newText) => {
      const { text, line } = replaceText(`${before}<${inner}>${after}`, plain(`<${inner}>`), newText, false);
      expect(text.startsWith(before) && text.endsWith(after)).toBe(true);
      expect(plain(text.slice(before.length, text.length - after.length))).toBe(newText);
      expect(line).toBe(before.split('\n').length);
    }),
    SEEDED,
  );
});

test.each(['\n', '\r\n'])('replacing everywhere is split and join, in a file whose lines end in %j', (ending) => {
  const inFile = (text: string) => text.replaceAll('\n', ending);
  fc.assert(
    fc.property(fc.array(typed, { minLength: 2 }), typed, typed, (pieces, oldText, newText) => {
      fc.pre(oldText !== '' && oldText !== newText);
      const original = `${pieces.join(oldText)}\n`;
      const { text } = replaceText(inFile(original), oldText, newText, true);
      expect(text).toBe(inFile(original.split(oldText).join(newText)));
    }),
    SEEDED,
  );
});

test('a truncated result fits, and is a true start and end', () => {
  const run = fc.tuple(fc.constantFrom('a', '\n', '😀', 'é\n', 'word '), fc.nat(30_000));
  fc.assert(
    fc.property(fc.array(run, { maxLength: 4 }), (runs) => {
      const text = runs.map(([unit, count]) => unit.repeat(count)).join('');
      const result = truncateResult(text);
      expect(Buffer.byteLength(result)).toBeLessThanOrEqual(MAX_RESULT_BYTES);
      expect(result.replace(/\n$/, '').split('\n').length).toBeLessThanOrEqual(MAX_RESULT_LINES);
      const [start = '', end = ''] = result.split(/\n\[\d+ bytes left out.*\]\n/);
      expect(text.startsWith(start) && text.endsWith(end)).toBe(true);
    }),
    { ...SEEDED, numRuns: 150 },
  );
});
