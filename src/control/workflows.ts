import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import type { Errand, WorkflowLabels } from '../domain/errands.ts';
import { type Announcement, TASK_WORKFLOW, WORKFLOW_TASK_TIMEOUT } from '../workflows/signals.ts';

const CALL_DEADLINE_MS = 5000;
const GRPC_STATUS = { invalidArgument: 3, notFound: 5 };
const SEARCH_ATTRIBUTES = { model: 'HoldfastModel', owner: 'HoldfastOwner' } as const;

const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof Error && (('code' in error && error.code === status) || hasStatus(error.cause, status));

/** The tasks' workflows, from outside. A task's id is its workflow's id. */
export class Workflows {
  readonly client: Client;
  readonly taskQueue: string;
  #registered?: Promise<string[]>;

  constructor(client: Client, taskQueue: string) {
    this.client = client;
    this.taskQueue = taskQueue;
  }

  get namespace(): string {
    return this.client.options.namespace;
  }

  /** Left alone, the client would try for minutes; our callers have better ways to try again. */
  withDeadline<T>(call: () => Promise<T>): Promise<T> {
    return this.client.withDeadline(Date.now() + CALL_DEADLINE_MS, call);
  }

  async signal({ task, signal, id, start }: Extract<Errand, { kind: 'signal' }>): Promise<void> {
    const announcement: Announcement = { id, accepted: true };
    if (!start) {
      await this.unlessClosed(() => this.client.workflow.getHandle(task).signal(signal, announcement));
      return;
    }
    await this.withDeadline(async () =>
      this.client.workflow.signalWithStart(TASK_WORKFLOW, {
        workflowId: task,
        taskQueue: this.taskQueue,
        signal,
        signalArgs: [announcement],
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
        staticSummary: start.title,
        // Unlike the summary, the memo is kept across continue-as-new.
        memo: { title: start.title },
        typedSearchAttributes: await this.#searchAttributes(start),
      }),
    );
  }

  /** Undefined if the workflow, or the activity that the call names, is no longer there. */
  async unlessClosed<T>(call: () => Promise<T>): Promise<T | undefined> {
    try {
      return await this.withDeadline(call);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError || hasStatus(error, GRPC_STATUS.notFound)) return undefined;
      throw error;
    }
  }

  async ping(): Promise<void> {
    await this.withDeadline(() => this.client.workflowService.describeNamespace({ namespace: this.namespace }));
  }

  describe(task: string) {
    return this.unlessClosed(() => this.client.workflow.getHandle(task).describe());
  }

  async #searchAttributes(labels: WorkflowLabels): Promise<SearchAttributePair[]> {
    this.#registered ??= this.#findRegistered();
    const registered = await this.#registered;
    return (['model', 'owner'] as const).flatMap((label) => {
      const value = labels[label];
      const name = SEARCH_ATTRIBUTES[label];
      return value && registered.includes(name) ? [{ key: defineSearchAttributeKey(name, 'KEYWORD'), value }] : [];
    });
  }

  /** Starting a workflow with an attribute that the namespace lacks fails, and so does a query that names one. */
  async #findRegistered(): Promise<string[]> {
    const probe = (name: string) =>
      this.client.workflow.count(`WorkflowId = '' AND ${name} = ''`).then(
        () => [name],
        (error: unknown) => {
          if (!hasStatus(error, GRPC_STATUS.invalidArgument)) this.#registered = undefined;
          return [];
        },
      );
    return (await Promise.all(Object.values(SEARCH_ATTRIBUTES).map(probe))).flat();
  }
}
