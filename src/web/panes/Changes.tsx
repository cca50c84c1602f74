import { parsePatch, type StructuredPatch } from 'diff';
import { useMemo, useState } from 'preact/hooks';
import { count } from '../format.ts';
import { useQuery } from '../requests.ts';
import { Diff, DiffStat } from '../ui/Diff.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { Problem } from '../ui/Problem.tsx';
import { Download } from './Download.tsx';
import { freshnessFor, type PaneProps } from './pane.ts';

const FILES_OPEN_AT_FIRST = 20;
const FILES_AT_A_TIME = 200;
const PREVIEW_LINES = 200;

export function Changes({ task }: PaneProps) {
  const { data: patch, problem } = useQuery(
    task.id,
    (client, signal) => client.diff(task.id, { signal }),
    freshnessFor(task),
  );
  const [shown, setShown] = useState(FILES_AT_A_TIME);
  const files = useMemo(
    () =>
      parsePatch(patch ?? '')
        .filter(pathOf)
        .map((file, index) => <ChangedFile key={pathOf(file)} file={file} open={index < FILES_OPEN_AT_FIRST} />),
    [patch],
  );
  return (
    <>
      <header>
        <h2>Changes</h2>
        {patch && (
          <Download name={`${task.id}.patch`} label="Download the patch" load={(client) => client.patch(task.id)} />
        )}
      </header>
      <Problem text={problem} />
      {patch === '' && <p class="empty">The task has changed nothing in its workspace.</p>}
      {notesOf(patch).map((note) => (
        <p key={note} class="patch-note">
          {note}
        </p>
      ))}
      {files.slice(0, shown)}
      {files.length > shown && (
        <button type="button" class="earlier" onClick={() => setShown(shown + FILES_AT_A_TIME)}>
          Show more · {count(files.length - shown, 'file')} left
        </button>
      )}
    </>
  );
}

function ChangedFile({ file, open }: { file: StructuredPatch; open: boolean }) {
  const lines = file.hunks.flatMap((hunk) => [`@@ line ${hunk.newStart}`, ...hunk.lines.map(withoutReturn)]);
  const tag = tagOf(file);
  const summary = (
    <>
      <code class="subject">{pathOf(file)}</code>
      {tag && <span class="tag">{tag}</span>}
      {lines.length > 0 && <DiffStat lines={lines} />}
    </>
  );
  return (
    <div class="tool">
      <Disclosure class="call" summary={summary} open={open}>
        {() => lines.length > 0 && <Diff lines={lines} preview={PREVIEW_LINES} />}
      </Disclosure>
    </div>
  );
}

/** Comments on top of the patch name the files that it leaves out. */
const notesOf = (patch = ''): string[] => patch.match(/# .*\n/gy)?.map((line) => line.slice(2)) ?? [];

const withoutReturn = (line: string): string => line.replace(/\r$/, '');

const unprefixed = (name = ''): string => name.replace(/^[ab]\//, '');

const pathOf = (file: StructuredPatch): string => unprefixed(file.isDelete ? file.oldFileName : file.newFileName);

function tagOf(file: StructuredPatch): string | undefined {
  if (file.isRename) return `was ${unprefixed(file.oldFileName)}`;
  if (file.isCreate) return 'new';
  if (file.isDelete) return 'deleted';
  if (file.isBinary) return 'binary';
  return file.newMode && `mode ${file.newMode}`;
}
