// Serves a folder of this machine: for as long as a command needs it, or, with `connect`, until told to stop.
import { join } from 'node:path';
import type { HoldfastOptions, Task } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { messageOf } from '../../domain/errors.ts';
import type { ToolResult } from '../../domain/tools.ts';
import type { Folder } from '../../local/folders.ts';
import type { Served, ServeOptions, ServingState } from '../../local/serve.ts';
import { requireChosenByUser, userState } from '../../runtime/local-api.ts';
import { toolHeading } from '../terminal/parts.ts';
import { harmless, paint, safeJson, tell } from '../terminal/text.ts';
import { apiOptions, type CommonFlags } from './api.ts';

type Hooks = Pick<ServeOptions, 'onState' | 'onResult'>;

const folders = () => import('../../local/folders.ts');
const dataDir = (): string => join(userState(), 'local');

const STATES: Record<ServingState, string> = {
  serving: 'Connected.',
  standing_by: 'Another holdfast command is serving this folder. This one takes over when it ends.',
  reconnecting: 'The connection was lost. Reconnecting…',
};

export async function connect(given: string | undefined, flags: CommonFlags & { dir?: string; workspace?: string }) {
  const api = apiOptions(flags);
  const { name, folder } = await nameFolder(given ?? flags.dir ?? '.', flags.workspace);
  const say = (fields: object, line: string) => console.log(flags.json ? safeJson(fields) : line);
  const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
  const served = await serve(api, name, folder, {
    onState: (state) => say({ state, workspace: name, folder: folder.path }, STATES[state]),
    onResult(call, { value }) {
      if (call.method !== 'run') return;
      const { name: tool, arguments: args } = call.request;
      const status = (value as ToolResult | undefined)?.status ?? 'error';
      say({ tool, arguments: args, status }, toolHeading({ name: tool, arguments: args, status }, false));
    },
  });
  if (!flags.json) {
    tell(`Tasks reach ${harmless(folder.path)} with "workspace": ${safeJson({ name, mode: 'local' })}. Ctrl-C stops.`);
  }
  await using(served, async () => void (await stopped));
}

export async function servingFolder<T>(
  given: string,
  workspace: string | undefined,
  flags: CommonFlags,
  use: (name: string) => Promise<T>,
): Promise<T> {
  const api = apiOptions(flags);
  const { name, folder } = await nameFolder(given, workspace);
  return using(await serve(api, name, folder), () => use(name));
}

/** Serves the task's folder meanwhile, if it is one that this machine has served before. */
export async function servingFolderOf<T>(task: Task, flags: CommonFlags, use: () => Promise<T>): Promise<T> {
  if (task.workspace?.mode !== 'local') return use();
  const { name } = task.workspace;
  const api = apiOptions({ ...flags, owner: task.owner });
  const folder = await (await folders()).recallFolder(dataDir(), api, name);
  const served =
    folder &&
    (await serve(api, name, folder).catch((error) => tell(paint('yellow', headline(messageOf(error), 1000)))));
  return served ? using(served, use) : use();
}

async function nameFolder(given: string, workspace: string | undefined): Promise<{ name: string; folder: Folder }> {
  const { identifyFolder, defaultName } = await folders();
  const folder = await identifyFolder(dataDir(), given);
  return { name: workspace ?? defaultName(folder), folder };
}

async function serve(api: HoldfastOptions, name: string, folder: Folder, hooks: Hooks = {}): Promise<Served> {
  // Whoever runs the API can run commands in the folder.
  requireChosenByUser(api.url, 'A folder is served');
  const sandbox = process.env.HOLDFAST_SANDBOX === 'external' ? 'external' : 'auto';
  const [{ serveFolder }, { provideSandboxPrograms }] = await Promise.all([
    import('../../local/serve.ts'),
    import('../../stack/programs.ts'),
  ]);
  if (sandbox === 'auto') await provideSandboxPrograms(tell);
  const served = await serveFolder({ api, name, folder, dataDir: dataDir(), sandbox, ...hooks });
  await (await folders()).rememberFolder(dataDir(), api, name, folder);
  if (served.sandbox.mode === 'none') {
    tell(paint('yellow', `Each command will need approval, because there is no sandbox: ${served.sandbox.reason}`));
  }
  return served;
}

async function using<T>(served: Served, use: () => Promise<T>): Promise<T> {
  const refused = served.ended.then(() => new Promise<never>(() => {}));
  return Promise.race([use(), refused]).finally(served.leave);
}
