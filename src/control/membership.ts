// Workers form a ring. Each holds its own lock and waits on the next one's, so one death wakes one peer, at once.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../domain/errors.ts';
import type { Logger } from '../domain/logger.ts';
import type { Database, Db } from '../store/database.ts';
import { CHANNEL, type Listener } from '../store/listener.ts';
import {
  enlist,
  forgetPeer,
  listPeers,
  type Peer,
  serverUptimeMs,
  type WorkerIdentity,
  watchPeer,
} from '../store/workers.ts';
import { takeOver } from './takeover.ts';
import type { Workflows } from './workflows.ts';

/** When Postgres restarts, every lock falls free. The living get this long to take theirs again. */
const GRACE_MS = 2000;
const LOOK_AGAIN_MS = 2000;

interface Dependencies {
  database: Database;
  listener: Listener;
  workflows: Workflows;
  log: Logger;
}

export class Membership {
  readonly #with: Dependencies;
  readonly #self: WorkerIdentity;
  readonly #takingOver = new Set<string>();
  /** Locks say nothing about life or death before this time. */
  #trustedFrom = Number.POSITIVE_INFINITY;

  constructor(dependencies: Dependencies, self: WorkerIdentity) {
    this.#with = dependencies;
    this.#self = self;
  }

  /** Resolves once this worker holds its lock, which it keeps until the process ends. */
  async join(): Promise<void> {
    const { database } = this.#with;
    await new Promise<void>((joined) => {
      let isFirst = true;
      void database.holdConnection(async (connection, broken) => {
        await enlist(connection, this.#self);
        this.#trustedFrom = Date.now() + GRACE_MS - (isFirst ? await serverUptimeMs(connection) : 0);
        isFirst = false;
        joined();
        await broken;
        this.#trustedFrom = Number.POSITIVE_INFINITY;
      });
    });
    void database.holdConnection((connection) => this.#watch(connection));
  }

  /** Returns when the ring may have changed, as a connection that is waiting on a lock can only be given up. */
  async #watch(connection: Db): Promise<void> {
    const changed = new AbortController();
    const unsubscribe = this.#with.listener.onNotice(CHANNEL.workers, () => changed.abort());
    await Promise.race([once(changed.signal, 'abort'), this.#patrol(connection, changed.signal)]).finally(unsubscribe);
  }

  async #patrol(connection: Db, over: AbortSignal): Promise<void> {
    while (!over.aborted) {
      const peers = (await listPeers(connection)).filter(({ id, alive }) => alive || id !== this.#self.id);
      const graceMs = this.#trustedFrom - Date.now();
      if (graceMs <= 0) for (const peer of peers) if (!peer.alive) void this.#takeOver(peer);
      const next = graceMs <= 0 && this.#nextIn(peers.filter(({ alive }) => alive));
      const pause = graceMs > 0 ? Math.min(graceMs, 100) : LOOK_AGAIN_MS;
      await (next ? watchPeer(connection, next) : sleep(pause));
    }
  }

  #nextIn(living: Peer[]): Peer | undefined {
    const next = living[(living.findIndex(({ id }) => id === this.#self.id) + 1) % living.length];
    return next?.id === this.#self.id ? undefined : next;
  }

  async #takeOver(peer: Peer): Promise<void> {
    if (this.#takingOver.has(peer.id)) return;
    this.#takingOver.add(peer.id);
    const { database, workflows, log } = this.#with;
    try {
      const tasks = await takeOver(database.pool, workflows, peer.id);
      await forgetPeer(database.pool, peer);
      log.info({ worker: peer.id, tasks }, 'took over from a worker that is gone');
    } catch (error) {
      log.warn({ worker: peer.id, reason: messageOf(error) }, 'a takeover failed and will be tried again');
    } finally {
      this.#takingOver.delete(peer.id);
    }
  }
}
