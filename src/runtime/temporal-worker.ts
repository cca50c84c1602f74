import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, Runtime, type Worker } from '@temporalio/worker';
import { HoldfastError, messageOf } from '../domain/errors.ts';
import type { Logger } from '../domain/logger.ts';
import { assets } from './assets.ts';
import { LeanWorker } from './lean-worker.ts';
import { temporalConnectOptions } from './temporal.ts';

const STARTUP_PATIENCE_MS = 30_000;
const RECONNECT_MS = 50;

/** Waits for Temporal, which may be starting beside us, to serve our namespace. */
export async function connectTemporal(log: Logger): Promise<{ connection: NativeConnection; namespace: string }> {
  installRuntime(log);
  const { namespace, connectionOptions } = temporalConnectOptions();
  const giveUpAt = Date.now() + STARTUP_PATIENCE_MS;
  let connection: NativeConnection | undefined;
  for (;;) {
    try {
      connection ??= await NativeConnection.connect(connectionOptions);
      await connection.workflowService.describeNamespace({ namespace });
      return { connection, namespace };
    } catch (error) {
      const problem = `Temporal at ${connectionOptions.address} cannot be used: ${messageOf(error)}`;
      if (Date.now() > giveUpAt) throw new HoldfastError('temporal_unavailable', problem);
      await sleep(RECONNECT_MS);
    }
  }
}

/** Signals are ours to handle, and the SDK's lines join our JSON log. Its routine ones count as debug. */
function installRuntime(log: Logger): void {
  const forward = (level: keyof Logger) => (message: string, fields?: object) =>
    log[level]({ ...fields, taskToken: undefined }, message);
  const levels = {
    TRACE: () => {},
    DEBUG: () => {},
    INFO: forward('debug'),
    WARN: forward('warn'),
    ERROR: forward('error'),
  };
  Runtime.install({
    shutdownSignals: [],
    logger: {
      log: (level, message, fields) => levels[level](message, fields),
      trace: levels.TRACE,
      debug: levels.DEBUG,
      info: levels.INFO,
      warn: levels.WARN,
      error: levels.ERROR,
    },
    telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } },
  });
}

interface WorkerParts {
  connection: NativeConnection;
  namespace: string;
  taskQueue: string;
  identity: string;
  activities: object;
}

export function createTemporalWorker(parts: WorkerParts): Promise<Worker> {
  return LeanWorker.create({
    ...parts,
    workflowBundle: { codePath: assets.workflowBundle },
    // Steps mostly wait for a provider or a command, so a slot is cheap.
    maxConcurrentActivityTaskExecutions: 1000,
    maxConcurrentLocalActivityExecutions: 1000,
    maxEagerActivityReservationsPerWorkflowTask: 16,
    maxCachedWorkflows: 1000,
    // With more under way, a crowd that needs replaying shares the CPU until all of it times out.
    maxConcurrentWorkflowTaskExecutions: 24,
    // Temporal writes a task to disk when no poll awaits it. But each poll on a shared queue that a frozen worker
    // holds swallows one task until its timeout, so only the worker's own queue gets many.
    maxConcurrentWorkflowTaskPolls: 24,
    nonStickyToStickyPollRatio: 3 / 24,
    maxConcurrentActivityTaskPolls: 4,
    stickyQueueScheduleToStartTimeout: '1s',
    // By default heartbeats are held back for most of their timeout, and a short stall then loses the step.
    maxHeartbeatThrottleInterval: '1s',
    // The steps are handed over by us, once any draining is done.
    shutdownGraceTime: '1 day',
  });
}
