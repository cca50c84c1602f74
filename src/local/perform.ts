// Carries out relayed calls with the same tools, jobs and sandbox that a worker has.
import { HoldfastError } from '../domain/errors.ts';
import { MAX_LOCAL_DIFF_BYTES } from '../domain/limits.ts';
import { exposureOf } from '../domain/permissions.ts';
import type { RelayedCall } from '../domain/relay.ts';
import type { Sandboxing, ToolHooks, ToolRequest, ToolResult, WorkspaceHost } from '../domain/tools.ts';
import { diffWorkspace } from '../workspace/diff.ts';
import { sessionFolder } from '../workspace/folders.ts';
import { promiseSandboxing, removeTaskData } from '../workspace/sessions.ts';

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
      return removeTaskData(dataDir, call.task_uid, machine.folder);
  }
}

/**
 * The client may have changed since the call was permitted. Unless a person was told of all that this one exposes,
 * a command is held to full isolation: it can be attached to, but not started.
 */
async function run({ host, dataDir, sandbox }: Machine, request: ToolRequest, hooks: ToolHooks): Promise<ToolResult> {
  const { name, session, approved = '' } = request;
  if (name === 'shell') {
    const wasTold = exposureOf(sandbox, request.arguments.network === true).every((risk) => approved.includes(risk));
    await promiseSandboxing(sessionFolder(dataDir, session), wasTold ? sandbox : { mode: 'isolated' });
  }
  return host.run(request, hooks);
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
