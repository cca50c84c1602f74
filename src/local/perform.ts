// Carries out relayed calls with the same tools, jobs and sandbox that a worker has.
import { HoldfastError } from '../domain/errors.ts';
import { MAX_LOCAL_DIFF_BYTES } from '../domain/limits.ts';
import { exposureOf } from '../domain/permissions.ts';
import type { RelayedCall } from '../domain/relay.ts';
import type { Sandboxing, ToolHooks, ToolRequest, ToolResult, WorkspaceHost } from '../domain/tools.ts';
import { diffWorkspace } from '../workspace/diff.ts';
import { removeTaskData } from '../workspace/sessions.ts';

export interface Machine {
  host: WorkspaceHost;
  dataDir: string;
  folder: string;
  sandbox: Sandboxing;
}

/**
 * Opens the call's session, since no client may have been there when its turn began. This comes before the claim:
 * a claim that succeeds then shows that the session's close is still to come, and cannot have been undone.
 */
export async function prepare({ host }: Machine, call: RelayedCall): Promise<void> {
  if (call.method === 'describe') await host.open(call.session, false);
  if (call.method === 'run') await host.open(call.request.session, false);
}

export function perform(machine: Machine, call: RelayedCall, hooks: ToolHooks): Promise<unknown> {
  const { host, dataDir } = machine;
  switch (call.method) {
    case 'describe':
      return host.describe(call.session);
    case 'run':
      return run(machine, call.request, hooks);
    case 'abandon':
      return host.abandon(call.request);
    case 'endedJobs':
      return host.endedJobs(call.session, call.ids, { stop: call.stop, secrets: {} });
    case 'diff':
      return diff(machine, call);
    case 'close':
      return host.close(call.session);
    case 'removeTask':
      return removeTaskData(dataDir, call.task_uid);
  }
}

async function run({ host, sandbox }: Machine, request: ToolRequest, hooks: ToolHooks): Promise<ToolResult> {
  const [exposure] = request.name === 'shell' ? exposureOf(sandbox, request.arguments.network === true) : [];
  if (!exposure || request.approved?.includes(exposure)) return host.run(request, hooks);
  // An earlier client may have started it. Stopping tells how far it got, and can start nothing.
  const result = await host.abandon(request);
  if (result.status !== 'cancelled') return result;
  const why = `The user's machine has less isolation than when this call was permitted. ${exposure}.`;
  return { status: 'error', output: `${result.output}\n[${why} Call it again, and the user will be asked.]` };
}

async function diff({ dataDir, folder }: Machine, task: Parameters<typeof diffWorkspace>[1]) {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of await diffWorkspace(dataDir, task, folder)) {
    bytes += chunk.length;
    if (bytes > MAX_LOCAL_DIFF_BYTES) {
      const problem = `The patch is larger than ${MAX_LOCAL_DIFF_BYTES} bytes. Look at the changes in ${folder} itself.`;
      throw new HoldfastError('diff_unavailable', problem);
    }
    chunks.push(chunk);
  }
  return { base64: Buffer.concat(chunks).toString('base64') };
}
