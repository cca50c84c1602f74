// The worker process: runs workflows and their steps, takes over from peers that die, and keeps house.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { createActivities } from './activities/index.ts';
import type { Services } from './activities/services.ts';
import { StepRunner } from './activities/step-runner.ts';
import { Errands } from './control/errands.ts';
import { keepHouse } from './control/housekeeping.ts';
import { Membership } from './control/membership.ts';
import { Relay } from './control/relay.ts';
import { releaseWorkflows } from './control/takeover.ts';
import { Webhooks } from './control/webhooks.ts';
import { Workflows } from './control/workflows.ts';
import { NO_SIGNING_SECRET, Sender } from './outbound/sender.ts';
import { assets } from './runtime/assets.ts';
import { badSetting } from './runtime/environment.ts';
import { serveHealth } from './runtime/health.ts';
import { createLogger } from './runtime/log.ts';
import { runMain } from './runtime/main.ts';
import { WorkerMetrics } from './runtime/metrics.ts';
import { loadSettings } from './runtime/settings.ts';
import { onShutdown } from './runtime/shutdown.ts';
import { connectTemporal, createTemporalWorker } from './runtime/temporal-worker.ts';
import { logTurn } from './runtime/turn-log.ts';
import { warmUpCodecs } from './runtime/warm-up.ts';
import { connectDatabase } from './store/connect.ts';
import { DeltaWriter } from './store/deltas.ts';
import type { Written } from './store/journal.ts';
import { CHANNEL, Listener } from './store/listener.ts';
import { addToTotals } from './store/metrics.ts';
import { OpenTasks } from './store/open-tasks.ts';
import { createWorkspaceHost } from './tools/host.ts';
import { McpServer } from './tools/mcp/server.ts';

/** With Temporal or Postgres down, a handover cannot finish, and timeouts must do its work. */
const HANDOVER_PATIENCE_MS = 3000;
/** With the above, this fits into the 10 seconds that Docker gives a container to stop. */
const CALL_PATIENCE_MS = 6000;

runMain(async () => {
  const settings = loadSettings();
  const { config, dataDir, taskQueue } = settings;
  const log = createLogger('worker', settings.logLevel);
  if (config.tools.length > 0 && !settings.signingSecret) throw badSetting(`tools: ${NO_SIGNING_SECRET}`);
  const sender = new Sender(settings.signingSecret, config.allow_private_urls);
  const mcpServers = Object.entries(config.mcp_servers).map(([name, server]) => new McpServer(name, server, log));
  const workerId = `${process.pid}@${hostname()}-${randomBytes(2).toString('hex')}`;
  const [database, { connection, namespace }] = await Promise.all([
    connectDatabase(settings.databaseUrl, assets.migrations, log),
    connectTemporal(log),
  ]);

  const workflows = new Workflows(new Client({ connection, namespace, identity: workerId }), taskQueue);
  const listener = new Listener(database, [CHANNEL.input, CHANNEL.workers, CHANNEL.relay]);
  const relay = new Relay(database, listener);
  const errands = new Errands({ database, workflows, relay, dataDir, log });
  const webhooks = new Webhooks({ database, sender, log });
  const metrics = new WorkerMetrics((samples) => addToTotals(database.pool, samples));
  const onWritten = (written: Written) => {
    void errands.run(written.errands);
    metrics.record(written.task, written.events);
    logTurn(log, written.task.id, written.events);
    if (written.hasWebhooks) void webhooks.sendDue();
  };
  const host = createWorkspaceHost({ dataDir, sandbox: settings.sandbox });
  const services: Services = {
    workerId,
    config,
    log,
    database,
    listener,
    tasks: new OpenTasks({ db: database.pool, worker: workerId, onWritten }),
    deltas: new DeltaWriter(database.pool, log),
    sender,
    mcpServers,
    hostFor: ({ mode }) => (mode === 'local' ? relay : host),
    onWritten,
  };
  const steps = new StepRunner(services);
  const activities = createActivities(services, steps);
  const worker = await createTemporalWorker({ connection, namespace, taskQueue, identity: workerId, activities });

  const self = { id: workerId, host: hostname(), pid: process.pid, pool: taskQueue };
  await new Membership({ database, listener, workflows, log }, self).join();
  keepHouse(
    { ...services, workflows, errands, webhooks, metrics },
    { ...settings, retentionDays: config.retention_days },
  );
  const running = worker.run();
  if (settings.workerPort) {
    await serveHealth(settings.host, settings.workerPort, async () => {
      if (worker.getState() !== 'RUNNING') throw new Error('The worker is stopping.');
      await Promise.all([database.pool.query('select'), workflows.ping()]);
    });
  }

  onShutdown(async () => {
    worker.shutdown();
    const released = releaseWorkflows(database.pool, workflows, workerId).catch(() => {});
    const drainMs = settings.drainSeconds * 1000;
    await Promise.all([
      drainMs > 0 && host.waitForJobs(drainMs),
      steps.waitForUnrepeatable(Math.max(drainMs, CALL_PATIENCE_MS)),
    ]);
    const handedOver = released
      .then(() => steps.handOver())
      .then(() => running)
      .then(() => metrics.save().catch(() => {}));
    await Promise.race([handedOver, sleep(HANDOVER_PATIENCE_MS)]);
    for (const server of mcpServers) server.close();
  });
  log.info({ worker: workerId }, 'ready');
  process.send?.('ready');
  Promise.all([host.warmUp(), warmUpCodecs()]).catch((error: unknown) => log.warn({ err: error }, 'could not warm up'));
  await running;
});
