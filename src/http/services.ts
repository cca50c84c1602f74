import type { Errands } from '../control/errands.ts';
import type { History } from '../control/history.ts';
import type { Relay } from '../control/relay.ts';
import type { Workflows } from '../control/workflows.ts';
import type { Config } from '../domain/config.ts';
import type { Logger } from '../domain/logger.ts';
import type { Tally } from '../domain/metrics.ts';
import type { Sender } from '../outbound/sender.ts';
import type { Database } from '../store/database.ts';
import type { Feed } from '../store/feed.ts';
import type { Listener } from '../store/listener.ts';

/** What the API hands its routes. */
export interface Services {
  version: string;
  apiKey: string;
  config: Config;
  dataDir: string;
  /** The built console. */
  webDir: string;
  temporalUiUrl?: string;
  log: Logger;
  database: Database;
  listener: Listener;
  feed: Feed;
  workflows: Workflows;
  history: History;
  errands: Errands;
  relay: Relay;
  renderMetrics(tally: Tally): Promise<string>;
  sender: Sender;
  /** Fires when the process is stopping. Streams and waits end then, and their clients go elsewhere. */
  stopping: AbortSignal;
}
