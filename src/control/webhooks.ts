// Delivers webhooks at least once. They wait apart from errands, so that no receiver can hold up a signal.
import { messageOf } from '../domain/errors.ts';
import type { Logger } from '../domain/logger.ts';
import type { Sender } from '../outbound/sender.ts';
import type { Database } from '../store/database.ts';
import { claimWebhook, type DueWebhook, dropWebhook, postponeWebhook } from '../store/webhooks.ts';

const HOUR = 3600;
/** After each failed attempt; about a day in all. */
const BACK_OFF_SECONDS = [1, 5, 30, 120, 600, 1800, HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR, 8 * HOUR];
const TIMEOUT_SECONDS = 15;
const LEASE_SECONDS = TIMEOUT_SECONDS + 5;
const MAX_UNDER_WAY = 512;
const MAX_UNDER_WAY_PER_RECEIVER = 8;
/** How a receiver says that it wants no more attempts. */
const GONE = 410;

interface Dependencies {
  database: Database;
  sender: Sender;
  log: Logger;
}

export class Webhooks {
  readonly #with: Dependencies;
  readonly #underWay = new Set<DueWebhook>();
  #claiming = false;
  #lookAgain = false;

  constructor(dependencies: Dependencies) {
    this.#with = dependencies;
  }

  /** Starts those that are due, as far as there is room. Never rejects. */
  async sendDue(): Promise<void> {
    this.#lookAgain = true;
    if (this.#claiming) return;
    this.#claiming = true;
    try {
      while (this.#lookAgain && this.#underWay.size < MAX_UNDER_WAY) {
        this.#lookAgain = false;
        const webhook = await claimWebhook(this.#with.database.pool, this.#busyReceivers(), LEASE_SECONDS);
        if (!webhook) continue;
        this.#lookAgain = true;
        void this.#attempt(webhook);
      }
    } catch (error) {
      this.#with.log.warn({ reason: messageOf(error) }, 'webhooks could not be read');
    } finally {
      this.#claiming = false;
    }
  }

  #busyReceivers(): string[] {
    const counts = new Map<string, number>();
    for (const { receiver } of this.#underWay) counts.set(receiver, (counts.get(receiver) ?? 0) + 1);
    return [...counts].filter(([, count]) => count >= MAX_UNDER_WAY_PER_RECEIVER).map(([receiver]) => receiver);
  }

  async #attempt(webhook: DueWebhook): Promise<void> {
    this.#underWay.add(webhook);
    try {
      await this.#deliver(webhook);
    } catch (error) {
      this.#with.log.warn({ task: webhook.task, reason: messageOf(error) }, "a webhook's attempt was not recorded");
    }
    this.#underWay.delete(webhook);
    await this.sendDue();
  }

  async #deliver({ id, url, json, task, receiver, attempts }: DueWebhook): Promise<void> {
    const { database, sender, log } = this.#with;
    const answer = await sender.post({ url, id, json, timeoutSeconds: TIMEOUT_SECONDS });
    const status = 'status' in answer ? answer.status : undefined;
    if (status && status < 300) return dropWebhook(database.pool, id);

    const reason = 'reason' in answer ? answer.reason : `HTTP ${status}`;
    const fields = { task, webhook: id, receiver, attempts, reason };
    const seconds = status === GONE ? undefined : BACK_OFF_SECONDS[attempts - 1];
    if (seconds === undefined) {
      log.error(fields, 'a webhook was given up');
      return dropWebhook(database.pool, id);
    }
    // Spread out, so that a receiver which comes back is not met by everything at once.
    await postponeWebhook(database.pool, id, seconds * (1 + Math.random() / 10));
    log.warn(fields, 'a webhook failed and will be tried again');
  }
}
