// An attempt that is killed cannot remove its temporary file. So it first leaves a link to that file in its session's
// folder, where a later attempt or the end of the turn finds it.
import { readdir, readlink, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { ifPresent } from './system.ts';

export const TEMP_PREFIX = '.holdfast-';

export const noteTemp = (session: string, path: string): Promise<void> => symlink(path, join(session, basename(path)));

export async function removeTemps(session: string, prefix = TEMP_PREFIX): Promise<void> {
  const names = (await ifPresent(readdir(session)))?.filter((name) => name.startsWith(prefix)) ?? [];
  const remove = async (note: string) => {
    await rm(await readlink(note), { force: true });
    await rm(note);
  };
  // Another attempt may get there first, or a command may have closed the folder. Neither is this call's failure.
  await Promise.allSettled(names.map((name) => remove(join(session, name))));
}
