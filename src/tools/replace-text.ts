// The model sees a file with plain newlines, so that is the text that is searched. The change is made in the real one.
import { mistake } from './tool.ts';

const plain = (text: string) => text.replaceAll('\r\n', '\n');

/** `line` is where the first replacement starts. */
export function replaceText(
  original: string,
  oldText: string,
  newText: string,
  all: boolean,
): { text: string; count: number; line: number } {
  const [haystack, needle] = [plain(original), plain(oldText.toWellFormed())];
  const starts = findMatches(haystack, needle, all);
  if (oldText === newText) throw mistake('old_text and new_text are the same, so there is nothing to change.');

  // What both texts begin or end with is not touched, and so keeps its own line endings.
  const replacement = plain(newText.toWellFormed());
  const [prefix, suffix] = sharedEnds(needle, replacement);
  const inserted = replacement.slice(prefix, replacement.length - suffix);
  const realIndex = indexMapper(original);
  const endingAt = endingFinder(original);
  let [text, copied] = ['', 0];
  for (const start of starts) {
    const from = realIndex(start + prefix);
    text += original.slice(copied, from) + inserted.replaceAll('\n', endingAt(from));
    copied = realIndex(start + needle.length - suffix);
  }
  text += original.slice(copied);
  if (text === original) throw mistake('The texts differ only in line endings, which edit keeps. Use shell for that.');
  return { text, count: starts.length, line: lineAt(haystack, starts[0]) };
}

function findMatches(haystack: string, needle: string, all: boolean): number[] {
  const starts: number[] = [];
  // For a single replacement, even overlapping matches make it unclear which is meant.
  const stride = all ? needle.length : 1;
  for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + stride)) starts.push(at);
  if (starts.length === 0) {
    const squeezed = (text: string) => text.replace(/\s+/g, '');
    const hint = squeezed(haystack).includes(squeezed(needle)) ? ' It is there with different whitespace.' : '';
    throw mistake(`old_text was not found.${hint} Read the file, and copy the text exactly, without line numbers.`);
  }
  if (starts.length > 1 && !all) {
    const lines = `first at lines ${lineAt(haystack, starts[0])} and ${lineAt(haystack, starts[1])}`;
    throw mistake(`old_text was found ${starts.length} times, ${lines}. Add text around it, or set replace_all.`);
  }
  return starts;
}

function lineAt(text: string, index = 0): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < index; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

function sharedEnds(a: string, b: string): [prefix: number, suffix: number] {
  const most = Math.min(a.length, b.length);
  let [prefix, suffix] = [0, 0];
  while (prefix < most && a[prefix] === b[prefix]) prefix++;
  while (prefix + suffix < most && a.at(-1 - suffix) === b.at(-1 - suffix)) suffix++;
  return [prefix, suffix];
}

/** Turns rising indexes in the plain text into indexes in the original. */
function indexMapper(original: string): (index: number) => number {
  let [skipped, next] = [0, original.indexOf('\r\n')];
  return (index) => {
    while (next >= 0 && next < index + skipped) {
      skipped++;
      next = original.indexOf('\r\n', next + 2);
    }
    return index + skipped;
  };
}

/** The ending of the line at each of some rising indexes. An unfinished last line takes that of the one before. */
function endingFinder(original: string): (index: number) => string {
  const last = original.lastIndexOf('\n');
  let newline = -1;
  return (index) => {
    if (newline < index) newline = index > last ? last : original.indexOf('\n', index);
    return original[newline - 1] === '\r' ? '\r\n' : '\n';
  };
}
