import type { ComponentChildren } from 'preact';
import type { Holdfast, Task } from '../../client/index.ts';
import { MAX_IMAGE_BYTES } from '../../domain/limits.ts';
import { fileSize } from '../format.ts';
import { useQuery } from '../requests.ts';
import { Picture } from '../ui/Picture.tsx';
import { Problem } from '../ui/Problem.tsx';
import { Download } from './Download.tsx';
import { freshnessFor } from './pane.ts';

const MAX_TEXT_BYTES = 256 * 1024;
/** Not SVG, which can hold scripts: it is shown as text. */
const IMAGE_NAME = /\.(png|jpe?g|gif|webp|avif)$/i;

export interface PlaceProps {
  task: Task;
  workspace: string;
  path: string;
  /** The heading. */
  children: ComponentChildren;
}

export function FileView({ task, workspace, path, children }: PlaceProps) {
  const name = path.slice(path.lastIndexOf('/') + 1);
  const open = (client: Holdfast, signal?: AbortSignal) => client.as(task.owner).readFile(workspace, path, { signal });
  const { data, problem } = useQuery(path, async (client, signal) => preview(name, await open(client, signal)), {
    version: freshnessFor(task).version,
  });
  return (
    <>
      <header>
        {children}
        <Download name={name} label="Download" load={async (client) => (await open(client)).blob()} />
      </header>
      <Problem text={problem} />
      {data?.note && <p class="empty">{data.note}</p>}
      {data?.image && <Picture blob={data.image} alt={name} />}
      {data?.text && <pre class="file-text">{data.text}</pre>}
    </>
  );
}

async function preview(name: string, response: Response): Promise<{ image?: Blob; text?: string; note?: string }> {
  const isImage = IMAGE_NAME.test(name);
  const maxBytes = isImage ? MAX_IMAGE_BYTES : MAX_TEXT_BYTES;
  const start = await startOf(response, maxBytes);
  const cut = start.size > maxBytes;
  if (isImage) return cut ? { note: 'This image is too large to show.' } : { image: start };

  const text = await start.slice(0, maxBytes).text();
  if (text === '') return { note: 'This file is empty.' };
  if (text.includes('\0')) return { note: 'This is a binary file.' };
  return { text, note: cut ? `This is the first ${fileSize(maxBytes)}. Download the file for the rest.` : undefined };
}

/** Reads just past `maxBytes`, however large the file is. */
async function startOf(response: Response, maxBytes: number): Promise<Blob> {
  const reader = response.body?.getReader();
  const chunks: BlobPart[] = [];
  for (let size = 0; reader && size <= maxBytes; ) {
    const { done, value } = await reader.read();
    if (done) break;
    chunks.push(value);
    size += value.length;
  }
  await reader?.cancel();
  return new Blob(chunks);
}
