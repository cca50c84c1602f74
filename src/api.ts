// The API process. It holds no state of its own, so any number can run side by side.
import { once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { Errands } from './control/errands.ts';
import { History } from './control/history.ts';
import { Relay } from './control/relay.ts';
import { Workflows } from './control/workflows.ts';
import { createApp } from './http/app.ts';
import { Sender } from './outbound/sender.ts';
import { assets, packageVersion } from './runtime/assets.ts';
import { badSetting } from './runtime/environment.ts';
import { createLogger } from './runtime/log.ts';
import { runMain } from './runtime/main.ts';
import { loadSettings } from './runtime/settings.ts';
import { onShutdown } from './runtime/shutdown.ts';
import { temporalConnectOptions } from './runtime/temporal.ts';
import { connectDatabase } from './store/connect.ts';
import { Feed } from './store/feed.ts';
import { CHANNEL, Listener, TASK_CHANNELS } from './store/listener.ts';

/** How long requests under way get to finish. Streams and waits end at once. */
const SHUTDOWN_PATIENCE_MS = 5000;

runMain(async () => {
  const { apiKey, config, dataDir, temporalUiUrl, ...settings } = loadSettings();
  if (!apiKey)
    throw badSetting('HOLDFAST_API_KEY is not set. Set it to a long random key, as from: openssl rand -hex 32');
  const log = createLogger('api', settings.logLevel);
  const { namespace, connectionOptions } = temporalConnectOptions();
  const database = await connectDatabase(settings.databaseUrl, assets.migrations, log);

  const channelArgs = {
    // gRPC's own back-off would keep away from a restarted Temporal for up to two minutes.
    'grpc.initial_reconnect_backoff_ms': 100,
    'grpc.max_reconnect_backoff_ms': 500,
    // It would send even loopback calls to the user's http_proxy, which the workers' connection ignores.
    'grpc.enable_http_proxy': 0,
  };
  const connection = Connection.lazy({ ...connectionOptions, channelArgs });
  const workflows = new Workflows(new Client({ connection, namespace }), settings.taskQueue);
  const listener = new Listener(database, [...TASK_CHANNELS, CHANNEL.relay]);
  const relay = new Relay(database, listener);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);

  const server = createApp({
    version: packageVersion(),
    apiKey,
    config,
    dataDir,
    temporalUiUrl,
    webDir: assets.web,
    log,
    database,
    workflows,
    listener,
    relay,
    feed: new Feed(database.pool),
    history: new History(database.pool, workflows),
    errands: new Errands({ database, workflows, relay, dataDir, log }),
    renderMetrics: async (tally) => (await import('./runtime/metrics.ts')).renderMetrics(tally),
    sender: new Sender(settings.signingSecret, config.allow_private_urls),
    stopping: stopping.signal,
  }).listen({ port: settings.port, host: settings.host, backlog: 4096 });
  // A large upload takes as long as it takes, and a proxy's idle connections must not be closed under it.
  Object.assign(server, { requestTimeout: 0, keepAliveTimeout: 75_000 });
  await once(server, 'listening');

  onShutdown(async () => {
    const closed = once(server.close(), 'close');
    stopping.abort();
    setInterval(() => server.closeIdleConnections(), 20);
    await Promise.race([closed, sleep(SHUTDOWN_PATIENCE_MS)]);
  });
  log.info({ url: settings.url }, 'ready');
  process.send?.('ready');
});
