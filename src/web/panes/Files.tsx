import { useState } from 'preact/hooks';
import type { FileEntry, Holdfast, Task } from '../../client/index.ts';
import { fileSize } from '../format.ts';
import { useAction, useQuery } from '../requests.ts';
import { taskHref } from '../route.ts';
import { Ago } from '../ui/Clock.tsx';
import { FileButton } from '../ui/FileButton.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Pager } from '../ui/Pager.tsx';
import { Problem } from '../ui/Problem.tsx';
import { FileView, type PlaceProps } from './FileView.tsx';
import { freshnessFor, type PaneProps } from './pane.ts';

/** A folder's `path` is empty or ends in a slash. */
export function Files({ task, query }: PaneProps) {
  if (!task.workspace) return <p class="empty">This task has no workspace.</p>;
  const path = query.get('path') ?? '';
  const place = { task, workspace: task.workspace.name, path };
  const trail = <Trail task={task} path={path} />;
  return path === '' || path.endsWith('/') ? (
    <Folder key={path} {...place} cursor={query.get('cursor') ?? undefined}>
      {trail}
    </Folder>
  ) : (
    <FileView key={path} {...place}>
      {trail}
    </FileView>
  );
}

const hrefOf = (task: Task, path: string, cursor = ''): string => taskHref(task.id, 'files', { path, cursor });

function Trail({ task, path }: { task: Task; path: string }) {
  const names = path.match(/[^/]+\/?/g) ?? [];
  return (
    <h2 class="trail">
      <a href={hrefOf(task, '')}>Files</a>
      {names.map((name, index) => (
        <a key={index} href={hrefOf(task, names.slice(0, index + 1).join(''))}>
          {name.replace('/', '')}
        </a>
      ))}
    </h2>
  );
}

function Folder({ task, workspace, path, cursor, children }: PlaceProps & { cursor?: string }) {
  const [uploads, setUploads] = useState(0);
  const { version, everyMs } = freshnessFor(task);
  const listing = useQuery(
    cursor ?? '',
    (client, signal) => client.as(task.owner).listFiles(workspace, path, { cursor, signal }),
    { version: `${version} ${uploads}`, everyMs },
  );
  const entries = listing.data?.data;

  const { run, busy, problem } = useAction();
  const upload = async (client: Holdfast, files: File[]) => {
    for (const file of files) {
      if (entries?.some(({ name }) => name === file.name) && !confirm(`Replace ${file.name}?`)) continue;
      await client.as(task.owner).writeFile(workspace, path + file.name, file);
      setUploads((done) => done + 1);
    }
  };

  return (
    <>
      <header>
        {children}
        <FileButton
          icon="upload"
          label={busy ? 'Uploading…' : 'Upload'}
          onFiles={(files) => run((client) => upload(client, files))}
        />
      </header>
      <Problem text={problem ?? listing.problem} />
      {entries?.length === 0 && <p class="empty">This folder is empty.</p>}
      <ul class="entries">
        {entries?.map((entry) => (
          <Entry key={entry.name} task={task} folder={path} entry={entry} />
        ))}
      </ul>
      <Pager
        cursor={cursor}
        next={listing.data?.next_cursor ?? null}
        hrefAt={(at) => hrefOf(task, path, at)}
        labels={['First files', 'More files']}
      />
    </>
  );
}

function Entry({ task, folder, entry }: { task: Task; folder: string; entry: FileEntry }) {
  const isFolder = entry.type === 'directory';
  return (
    <li>
      <a href={hrefOf(task, `${folder}${entry.name}${isFolder ? '/' : ''}`)}>
        <Icon name={isFolder ? 'folder' : 'file'} />
        <span class="name">{entry.name}</span>
        <span>{entry.type === 'file' ? fileSize(entry.size) : isFolder ? 'folder' : entry.type}</span>
        <Ago time={entry.modified_at} />
      </a>
    </li>
  );
}
