// Changes a file exactly once, however often the call is attempted: write beside it, record the intent, rename.
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, renameSync, type Stats } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { Refusal, WorkspaceUnavailable } from '../domain/errors.ts';
import type { FileIntent, ToolHooks, ToolResult } from '../domain/tools.ts';
import { tempPrefix, withFile, writeBeside } from '../workspace/files.ts';
import { digest } from '../workspace/folders.ts';
import { atPath, type Place, pathTo } from '../workspace/paths.ts';
import { requireOpen } from '../workspace/sessions.ts';
import { ifPresent } from '../workspace/system.ts';
import { noteTemp, removeTemps } from '../workspace/temp-notes.ts';
import { type Call, mistake, ok } from './tool.ts';

export interface Change {
  /** The hash of what is replaced; null for a new file. */
  before: string | null;
  /** The file that the content was made from, if it was. */
  basis?: Stats;
  content: Buffer;
  output: string;
}

export const hashOf = (content: Buffer): string => createHash('sha256').update(content).digest('hex');

export async function hashAt(place: Place): Promise<string | null> {
  const hashing = withFile(place, async ({ handle }) => {
    const hash = createHash('sha256');
    for await (const chunk of handle.createReadStream({ autoClose: false })) hash.update(chunk);
    return hash.digest('hex');
  });
  return (await ifPresent(hashing)) ?? null;
}

export async function replaceFile(
  call: Call,
  hooks: ToolHooks,
  target: { path: string; makeParents?: boolean },
  plan: (place: Place) => Promise<Change>,
): Promise<ToolResult> {
  const earlier = call.request.intent && (await settle(call, call.request.intent));
  const label = digest(call.request.step, 12);
  const change = async (place: Place) => {
    const { before, basis, content, output } = await plan(place);
    const note = ({ relative }: Place) => noteTemp(call.session, join(call.root.path, relative));
    const temp = await writeBeside(place, label, content, note);
    try {
      const after = hashOf(content);
      await hooks.recordIntent({ path: place.relative, temp: temp.relative, before, after, output: call.mask(output) });
      requireOpen(call.session);
      putInPlace(temp, place, basis);
    } catch (error) {
      await rm(pathTo(temp), { force: true });
      throw error;
    }
    return ok(output);
  };
  const result = earlier ?? (await atPath(call.root, target.path, target, change));
  await removeTemps(call.session, tempPrefix(label));
  return result;
}

/** Synchronous, to leave no time between the check and the rename for another task's edit, which would be lost. */
function putInPlace(temp: Place, place: Place, basis?: Stats): void {
  const stamp = (stats?: Stats) => [stats?.ino, stats?.size, stats?.mtimeMs].join();
  const isOvertaken = basis && stamp(basis) !== stamp(lstatSync(pathTo(place), { throwIfNoEntry: false }));
  // A later attempt at this very call has removed the temporary file, and gives the result.
  if (isOvertaken && existsSync(pathTo(temp))) {
    throw mistake(`Someone else changed "${place.relative}" just now, so this edit was not made. Make it again.`);
  }
  try {
    renameSync(pathTo(temp), pathTo(place));
  } catch (cause) {
    throw new Error(`"${place.relative}" was not replaced by this attempt.`, { cause });
  }
}

/** What became of an earlier attempt, or nothing if it changed nothing. From here on it cannot. */
async function settle({ root }: Call, intent: FileIntent): Promise<ToolResult | undefined> {
  const now = await atPath(root, intent.path, {}, async (place) => {
    await rm(`${place.folder}/${basename(intent.temp)}`, { force: true });
    return hashAt(place);
  }).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    return error.status === 404 ? null : undefined;
  });
  if (now === intent.after) return ok(intent.output);
  return now === intent.before ? undefined : unknownChange(intent);
}

const unknownChange = ({ path }: FileIntent): ToolResult => ({
  status: 'unknown',
  output: `This call was interrupted, and it is unknown whether it changed "${path}". Read the file before you go on.`,
});

export async function abandonChange(call: Call): Promise<ToolResult | undefined> {
  const { intent } = call.request;
  try {
    return intent && (await settle(call, intent));
  } catch (error) {
    if (intent && error instanceof WorkspaceUnavailable) return unknownChange(intent);
    throw error;
  }
}
