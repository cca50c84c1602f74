import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fold, foldAll, resumeTurnOf } from '../../src/domain/fold.ts';

const pieces = fc.array(fc.string({ minLength: 1 }), { maxLength: 4 });

/** Attempts that are lost or fail, then the one that commits, then its commands. */
const round = fc.record({
  lost: fc.array(fc.record({ pieces, crash: fc.boolean() }), { maxLength: 3 }),
  reasoning: pieces,
  text: pieces,
  outputs: fc.array(fc.record({ pieces, crash: fc.boolean() }), { maxLength: 3 }),
});
const conversation = fc.array(fc.array(round, { maxLength: 4 }), { minLength: 1, maxLength: 3 });

function eventsOf(turns) {
  return turns.flatMap((rounds, turnIndex) => {
    let run = 0;
    const newRun = () => ({ type: 'run.started', run: ++run });
    const events = [{ type: 'turn.started', input: [{ type: 'text', text: 'request' }] }, newRun()];
    for (const [index, { lost, reasoning, text, outputs }] of rounds.entries()) {
      const step = `${turnIndex}-${index}`;
      const deltas = (kind, texts) => texts.map((piece) => ({ type: 'model.delta', step, kind, text: piece }));
      for (const attempt of lost) {
        const failure = { type: 'model.failed', step, error: { code: 'x', message: 'y' }, retry_at: 'soon' };
        events.push(
          { type: 'model.started', step },
          ...deltas('text', attempt.pieces),
          attempt.crash ? newRun() : failure,
        );
      }
      // The provider gives every call the same id.
      const calls = outputs.map((_, call) => ({ id: 'same', step: `${step}-${call}`, name: 'shell', arguments: {} }));
      events.push({ type: 'model.started', step }, ...deltas('reasoning', reasoning), ...deltas('text', text));
      events.push({ type: 'model.completed', step, reasoning: reasoning.join(''), text: text.join(''), calls });
      for (const [call, output] of outputs.entries()) {
        const key = { step: calls[call].step };
        events.push(
          { type: 'tool.started', ...key },
          ...output.pieces.map((piece) => ({ type: 'tool.delta', ...key, text: piece })),
        );
        if (output.crash) events.push(newRun(), { type: 'tool.started', ...key });
        events.push({ type: 'tool.completed', ...key, status: 'ok', output: output.pieces.join('') });
      }
    }
    const place = (event, phase) => ({
      ...event,
      turn: `turn-${turnIndex}`,
      ...(!event.type.endsWith('.delta') && { phase }),
    });
    return [
      ...events.map((event) => place(event, 'RUNNING')),
      place({ type: 'turn.ended', outcome: { phase: 'COMPLETED' } }, 'COMPLETED'),
    ];
  });
}

const shown = ({ parts }) => parts.map((part) => part.text ?? part.output);
const check = (property) => fc.assert(property, { seed: 20_270_102, numRuns: 300 });

test('whatever was lost on the way, a turn shows each committed thing once', () => {
  check(
    fc.property(conversation, (turns) => {
      const expected = turns.map((rounds) =>
        rounds.flatMap(({ reasoning, text, outputs }) => [
          ...[reasoning.join(''), text.join('')].filter(Boolean),
          ...outputs.map((output) => output.pieces.join('')),
        ]),
      );
      expect(foldAll(eventsOf(turns)).map(shown)).toEqual(expected);
    }),
  );
});

test('a reload at any moment, and missing any of the deltas, ends in the same turns', () => {
  check(
    fc.property(conversation, fc.nat(), fc.infiniteStream(fc.boolean()), (turns, moment, missed) => {
      const events = eventsOf(turns);
      const cut = moment % events.length;
      const snapshot = JSON.parse(JSON.stringify(foldAll(events.slice(0, cut))));
      const rest = events.slice(cut).filter(({ type }) => !type.endsWith('.delta') || missed.next().value);
      expect(rest.reduce(fold, snapshot)).toEqual(foldAll(events));
    }),
  );
});

test("a recovered turn's prefix is always the start of what it ends as", () => {
  check(
    fc.property(conversation, fc.nat(), (turns, moment) => {
      const events = eventsOf(turns);
      const resumed = resumeTurnOf(foldAll(events.slice(0, moment % events.length)));
      fc.pre(resumed !== undefined);
      const identity = (part) => part.text ?? part.step;
      const { parts } = foldAll(events).find(({ id }) => id === resumed.id);
      expect(resumed.prefix.map(identity)).toEqual(parts.slice(0, resumed.prefix.length).map(identity));
    }),
  );
});
