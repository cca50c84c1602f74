// Serves a folder of this machine as a local workspace, by polling the API for its tasks' calls.
import { setTimeout as sleep } from 'node:timers/promises';
import { backOff, type HoldfastOptions } from '../client/transport.ts';
import type { Answer, RelayedCall, Work } from '../domain/relay.ts';
import type { Sandboxing } from '../domain/tools.ts';
import { createWorkspaceHost } from '../tools/host.ts';
import { findSandbox } from '../workspace/sandbox.ts';
import { Calls, isCleanUp } from './calls.ts';
import type { Folder } from './folders.ts';
import { isOutage, Link } from './link.ts';

const LEAVE_WITHIN_MS = 3000;

/** A client stands by while another one serves the same folder, and takes over when that one goes. */
export type ServingState = 'serving' | 'standing_by' | 'reconnecting';

export interface ServeOptions {
  api: HoldfastOptions;
  name: string;
  folder: Folder;
  dataDir: string;
  sandbox: 'auto' | 'external';
  onState?(state: ServingState): void;
  onResult?(call: RelayedCall, answer: Answer): void;
}

export interface Served {
  sandbox: Sandboxing;
  /** Rejects if the API refuses the client later on. */
  ended: Promise<void>;
  /** Commands that are running go on, and the next client attaches to them. */
  leave(): Promise<void>;
}

/** Resolves once the API has accepted the folder under that name. */
export async function serveFolder(options: ServeOptions): Promise<Served> {
  const { dataDir, folder, onState, onResult = () => {} } = options;
  const { sandboxing: sandbox } = await findSandbox(dataDir, options.sandbox);
  const host = createWorkspaceHost({ dataDir, sandbox: options.sandbox, folder: folder.path });
  const link = new Link(options.api, options.name);
  const calls = new Calls({ host, dataDir, folder: folder.path, sandbox }, link, onResult);
  const leaving = new AbortController();
  let state: ServingState | undefined;

  function enter(next: ServingState): void {
    if (next !== state) onState?.(next);
    state = next;
  }

  /** Is answered at once unless `serving` is still true to the facts. */
  const poll = (serving: boolean | undefined, signal?: AbortSignal) =>
    link.once<Work>(
      'poll',
      { folder: { id: folder.id, label: folder.label }, sandbox, serving, working: calls.keys },
      signal,
    );

  function take(work: Work): void {
    calls.take(work);
    enter(work.serving ? 'serving' : 'standing_by');
  }

  async function keepPolling({ signal } = leaving): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      try {
        take(await poll(state === 'reconnecting' ? undefined : state === 'serving', signal));
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        if (!isOutage(error)) throw error;
        enter('reconnecting');
        await backOff(failures++, signal);
      }
    }
  }

  /** Whoever cancels or deletes a task and then leaves expects its commands to be gone. */
  async function finishCleanUps(signal: AbortSignal): Promise<void> {
    const work = await poll(undefined, signal);
    calls.take({ ...work, calls: work.calls.filter(({ call }) => isCleanUp(call)) });
    await Promise.race([calls.cleanedUp(), sleep(LEAVE_WITHIN_MS, undefined, { ref: false })]);
  }

  take(await link.retrying(() => poll(undefined)));
  const ended = keepPolling();
  ended.catch(() => calls.letGoOfAll());
  return {
    sandbox,
    ended,
    async leave() {
      leaving.abort();
      // With the API away, the lease runs out by itself and the clean-ups wait for the next client.
      await finishCleanUps(AbortSignal.timeout(LEAVE_WITHIN_MS)).catch(() => {});
      calls.letGoOfAll();
      await link.once('leave', {}, AbortSignal.timeout(LEAVE_WITHIN_MS)).catch(() => {});
    },
  };
}
