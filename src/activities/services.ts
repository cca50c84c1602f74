import type { Config } from '../domain/config.ts';
import type { Logger } from '../domain/logger.ts';
import type { WorkspaceHost, WorkspaceRef } from '../domain/tools.ts';
import type { Sender } from '../outbound/sender.ts';
import type { Database } from '../store/database.ts';
import type { DeltaWriter } from '../store/deltas.ts';
import type { Written } from '../store/journal.ts';
import type { Listener } from '../store/listener.ts';
import type { OpenTasks } from '../store/open-tasks.ts';
import type { McpServer } from '../tools/mcp/server.ts';

/** What the worker hands its activities. */
export interface Services {
  workerId: string;
  config: Config;
  log: Logger;
  database: Database;
  listener: Listener;
  tasks: OpenTasks;
  deltas: DeltaWriter;
  sender: Sender;
  mcpServers: McpServer[];
  hostFor(workspace: WorkspaceRef): WorkspaceHost;
  /** To be called for every write, once it is committed. */
  onWritten(written: Written): void;
}
