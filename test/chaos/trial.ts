// What every kind of chaos run shares: a stack of its own, tasks with their users and viewers, and the verdict.
import { setMaxListeners } from 'node:events';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { Holdfast } from '../../src/client/index.ts';
import { Transport } from '../../src/client/transport.ts';
import { messageOf } from '../../src/domain/errors.ts';
import { isActive } from '../../src/domain/phases.ts';
import { readIfPresent } from '../../src/runtime/files.ts';
import { makeScratch, processesIn } from '../support/scratch.ts';
import { type Stack, type StackOptions, startStack } from '../support/stack.ts';
import { checkTask, type Dossier, family } from './check-task.ts';
import { type Dice, dice } from './dice.ts';
import { planFollower, smallModel } from './model.ts';
import type { User } from './user.ts';
import { Viewer } from './viewer.ts';

/** How long anything may lag behind a task's end. */
const PATIENCE_MS = 60_000;

export interface TrialOptions {
  /** Ends the run early, with its reason as the error. */
  signal?: AbortSignal;
  /** Takes progress. */
  print?: (line: string) => void;
  /** The run ends at the first violation that matches, and keeps no evidence. */
  expecting?: RegExp;
}

interface Setting extends TrialOptions {
  stack: StackOptions;
  limitMs: number;
  mishaps?: Dice;
}

export class Trial {
  readonly violations: string[] = [];
  /** The tasks that have come to rest. */
  readonly dossiers = new Map<User, Dossier>();
  reconnections = 0;
  stack: Stack;
  client: Holdfast;
  readonly #setting: Setting;
  readonly #over = new AbortController();
  readonly #unfinished = new Set<User>();
  readonly #suspects = new Set<string>();
  #http: Transport;
  #temporal: Client;

  constructor(setting: Setting) {
    this.#setting = setting;
    setMaxListeners(0, this.signal);
  }

  /** Fires when the run is over, for whatever reason. */
  get signal() {
    return this.#over.signal;
  }

  /** Runs `work` and then the last checks. Nothing is left running, however it ends. */
  async run(work: () => Promise<void>) {
    const { signal, limitMs, mishaps, stack, expecting } = this.#setting;
    signal?.addEventListener('abort', () => this.#over.abort());
    const script = planFollower((violation) => this.report(violation), mishaps);
    this.stack = await startStack({ ...stack, script, config: smallModel, ownServers: true });
    const access = { url: this.stack.url, apiKey: this.stack.apiKey, retryForMs: limitMs };
    this.client = new Holdfast(access);
    this.#http = new Transport(access);
    this.#temporal = new Client({ connection: Connection.lazy({ address: this.stack.temporalAddress }) });
    const limit = setTimeout(() => this.abandon(`the run took over ${limitMs / 1000} s`), limitMs);
    try {
      await work();
      await this.#checkAftermath();
    } catch (error) {
      if (!this.signal.aborted) this.report(`failure: ${messageOf(error)}`);
    } finally {
      clearTimeout(limit);
      this.#over.abort();
      if (this.violations.length > 0 && !expecting) await this.#keepEvidence().catch(() => {});
      await Promise.all([this.#temporal.connection.close(), this.stack.stop()]);
    }
    signal?.throwIfAborted();
  }

  report(violation: string, task?: string) {
    const line = task ? `${violation} (task ${task})` : violation;
    if (this.signal.aborted || this.violations.includes(line)) return;
    this.violations.push(line);
    if (task) this.#suspects.add(task);
    this.#setting.print?.(`VIOLATION ${line}`);
    if (this.#setting.expecting?.test(violation)) this.#over.abort();
  }

  abandon(why: string) {
    for (const { id } of this.#unfinished) this.report('ending: it has not ended', id);
    this.report(`ending: ${why}`);
    this.#over.abort();
  }

  /** Watches a submitted task until `conversation` is over, and then checks it. Never rejects. */
  async watch(user: User, conversation: Promise<unknown>) {
    const { id } = user;
    const complain = (error: unknown) => this.report(`failure: ${messageOf(error)}`, id);
    const done = new AbortController();
    const signal = AbortSignal.any([this.signal, done.signal]);
    const viewers = [undefined, dice(`${id} viewer`)].map((whims) => {
      const viewer = new Viewer((violation) => this.report(violation, id));
      viewer.follow(this.client, id, signal, whims).catch(complain);
      return viewer;
    });
    this.#unfinished.add(user);
    try {
      await conversation;
      const dossier = await this.#judge(user);
      await this.expect(
        'stream: it does not fold to /turns',
        () => viewers.every((one) => one.shows(dossier.turns)),
        id,
      );
    } catch (error) {
      complain(error);
    }
    done.abort();
    this.#unfinished.delete(user);
    for (const { reconnections } of viewers) this.reconnections += reconnections;
  }

  /** Reports `violation` unless `holds` comes true in time. */
  async expect(violation: string, holds: () => unknown, task?: string) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await holds())) {
      if (Date.now() > deadline) return this.report(violation, task);
      await sleep(100, undefined, { signal: this.signal });
    }
  }

  async countWorkflows(status: string) {
    return (await this.#temporal.workflow.count(`ExecutionStatus = '${status}'`)).count;
  }

  async #judge(user: User) {
    const dossier = await this.#dossierOf(user.id);
    this.dossiers.set(user, dossier);
    for (const violation of checkTask(dossier, user)) this.report(violation, user.id);
    return dossier;
  }

  async #dossierOf(id: string): Promise<Dossier> {
    const { client, signal } = this;
    // A cancelled task does not wait for its subagents to wind down.
    await this.expect('ending: it has not ended', async () => !isActive((await client.get(id, { signal })).phase), id);
    const [task, turns, journal, children] = await Promise.all([
      client.get(id, { signal }),
      client.turns(id, { signal }),
      this.#journalOf(id, signal),
      client.list({ parent: id, signal }),
    ]);
    const subagents = await Promise.all(children.data.map((child) => this.#dossierOf(child.id)));
    return { task, turns: turns.data, journal, subagents };
  }

  async #journalOf(id: string, signal: AbortSignal, cursor?: string) {
    const page = await this.#http.json({ path: `/v1/tasks/${id}/journal`, query: { cursor, limit: 1000 }, signal });
    return page.next_cursor ? [...page.data, ...(await this.#journalOf(id, signal, page.next_cursor))] : page.data;
  }

  /** Every task is judged again, since a worker that woke late could have changed it after its end. */
  async #checkAftermath() {
    const { client, signal, stack } = this;
    await this.expect('leftover: a workflow is open', async () => (await this.countWorkflows('Running')) === 0);
    if (await this.countWorkflows('Failed')) this.report('ending: a workflow has failed');
    await this.expect('leftover: a process of a job', () => processesIn(stack.dataDir).length === 0);
    for (const pid of processesIn(stack.dataDir)) this.#setting.print?.(readIfPresent(`/proc/${pid}/cmdline`) ?? '');
    await this.expect('leftover: a job folder', () => sessionsIn(stack.dataDir).length === 0);

    const remaining = [...this.dossiers].values();
    const lane = async () => {
      for (const [user, earlier] of remaining) {
        const dossier = await this.#judge(user);
        if (!isDeepStrictEqual(dossier.journal, earlier.journal))
          this.report('journal: changed after the end', user.id);
        for (const { task, turns } of family(dossier)) {
          const history = (await client.history(task.id, { signal })).data.map(({ runs, ...turn }) => turn);
          if (!isDeepStrictEqual(history, turns)) this.report('history: it differs from /turns', task.id);
        }
      }
    };
    await Promise.all([lane(), lane(), lane(), lane()]);
  }

  async #keepEvidence() {
    const folder = makeScratch('evidence');
    const save = (name: string, lines: string[]) => writeFileSync(join(folder, name), `${lines.join('\n')}\n`);
    this.#setting.print?.(`The logs, and the journals and histories of the tasks named, are in ${folder}`);
    save('stack.log', this.stack.logs);
    const signal = AbortSignal.timeout(10_000);
    for (const id of this.#suspects) {
      const journal = await this.#journalOf(id, signal);
      save(
        `${id}.journal`,
        journal.map((event) => JSON.stringify(event)),
      );
      save(`${id}.history`, [JSON.stringify(await this.client.history(id, { signal }), null, 2)]);
    }
  }
}

function sessionsIn(dataDir: string) {
  const inside = (folder: string) => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);
  return inside(join(dataDir, 'tasks')).flatMap((task) => inside(join(task, 'sessions')));
}
