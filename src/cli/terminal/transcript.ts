import { isActive, type Part, type ToolPart, type Turn } from '../../client/index.ts';
import { partView, quoted, requestView, toolBody, toolEnding, toolHeading } from './parts.ts';
import { outputLines } from './text.ts';

/** More than any window shows. */
const LIVE_CHARS = 12_000;

export interface TranscriptSink {
  progress(text: string): void;
  /** The answer that ends a turn. */
  result(text: string): void;
}

interface Position {
  /** How many parts have been printed whole. */
  parts: number;
  /** The output so far of the next part, a running call. */
  streamed?: string;
  failureShown?: boolean;
}

/**
 * Prints folded turns so that nothing appears twice: a part is printed once it can no longer change, and text that
 * a recovery may withdraw is only ever offered to the live area.
 */
export class Transcript {
  readonly #positions = new Map<string, Position>();
  readonly #sink: TranscriptSink;
  readonly #verbose: boolean;
  readonly #streamOutput: boolean;
  #last?: Part['type'];

  /** With `streamOutput`, commands' output is printed as it comes, in place of its tail at the end. */
  constructor(sink: TranscriptSink, { verbose = false, streamOutput = false } = {}) {
    this.#sink = sink;
    this.#verbose = verbose;
    this.#streamOutput = streamOutput;
  }

  printSettled(turn: Turn): void {
    const position = this.#positions.get(turn.id) ?? this.#begin(turn);
    if (isActive(turn.phase)) position.failureShown = false;
    for (let part = turn.parts[position.parts]; part; part = turn.parts[++position.parts]) {
      const isLast = position.parts === turn.parts.length - 1;
      if (part.type === 'error') {
        // Not counted as printed, because a retry takes it off the turn again.
        if (!position.failureShown) this.#print(part.type, partView(part, this.#verbose));
        position.failureShown = true;
        return;
      }
      if (part.type === 'tool') {
        if (!this.#printTool(part, position)) return;
      } else if ('partial' in part || (part.type === 'text' && isLast && isActive(turn.phase))) {
        // Whether the last text is the answer is only known when the turn ends.
        return;
      } else {
        const isAnswer = part.type === 'text' && isLast && turn.phase === 'COMPLETED';
        this.#print(part.type, partView(part, this.#verbose), isAnswer ? 'result' : 'progress');
      }
    }
  }

  /** What is not printed yet, as it stands now. */
  unsettled(turn: Turn): string[] {
    const { parts = 0, streamed } = this.#positions.get(turn.id) ?? {};
    let last = this.#last;
    return turn.parts.slice(streamed === undefined ? parts : parts + 1).map((part) => {
      const gap = needsGap(last, part.type) ? '\n' : '';
      last = part.type;
      return gap + partView(recent(part), this.#verbose || part.type === 'reasoning');
    });
  }

  #begin(turn: Turn): Position {
    const position = { parts: 0 };
    this.#positions.set(turn.id, position);
    this.#print('steer', requestView(turn.request, this.#verbose));
    return position;
  }

  /** Returns whether the call is over. */
  #printTool(part: ToolPart, position: Position): boolean {
    const { status, output = '' } = part;
    if (status === 'pending') return false;
    if (status === 'running') {
      if (!this.#streamOutput) return false;
      if (position.streamed === undefined) this.#print('tool', toolHeading(part, this.#verbose));
      const streamed = position.streamed ?? '';
      const fresh = output.slice(streamed.length, output.lastIndexOf('\n') + 1);
      this.#printLines(quoted(outputLines(fresh)));
      position.streamed = streamed + fresh;
      return false;
    }
    if (position.streamed === undefined) {
      this.#print('tool', partView(part, this.#verbose));
    } else {
      const rest = position.streamed ? quoted(notYetSeen(output, position.streamed)) : toolBody(part, this.#verbose);
      this.#printLines([...rest, ...toolEnding(part)]);
    }
    delete position.streamed;
    return true;
  }

  #print(type: Part['type'], text: string, as: keyof TranscriptSink = 'progress'): void {
    if (needsGap(this.#last, type)) this.#sink.progress('');
    this.#sink[as](text);
    this.#last = type;
  }

  #printLines(lines: string[]): void {
    if (lines.length > 0) this.#sink.progress(lines.join('\n'));
  }
}

const needsGap = (last: Part['type'] | undefined, next: Part['type']): boolean =>
  last !== undefined && !(last === 'tool' && next === 'tool');

function recent(part: Part): Part {
  if (part.type === 'tool') return { ...part, output: part.output?.slice(-LIVE_CHARS) };
  if (part.type === 'error') return part;
  return { ...part, text: part.text.slice(part.type === 'reasoning' ? -400 : -LIVE_CHARS) };
}

/** A result is usually the streamed output and an ending, but it may be cut in the middle or say something else. */
function notYetSeen(result: string, streamed: string): string[] {
  if (result.startsWith(streamed)) return outputLines(result.slice(streamed.length));
  const seen = new Set(outputLines(streamed));
  return outputLines(result).filter((line) => !seen.has(line));
}
