import type { Errand } from '../domain/errands.ts';
import { messageOf } from '../domain/errors.ts';
import type { Logger } from '../domain/logger.ts';
import type { Database } from '../store/database.ts';
import { claimErrands, finishErrand, type StoredErrand } from '../store/errands.ts';
import { releaseWorkspace } from '../store/workspaces.ts';
import { removeWorkspace, workspaceFolder } from '../workspace/folders.ts';
import { closeSession, removeTaskData } from '../workspace/sessions.ts';
import type { Relay } from './relay.ts';
import type { Workflows } from './workflows.ts';

const RETRY_SECONDS = 2;
const BATCH = 200;

interface Dependencies {
  database: Database;
  workflows: Workflows;
  relay: Relay;
  dataDir: string;
  log: Logger;
}

export class Errands {
  readonly #with: Dependencies;
  readonly #underWay = new Set<string>();

  constructor(dependencies: Dependencies) {
    this.#with = dependencies;
  }

  /** Never rejects: an errand that fails stays in Postgres and falls due again. */
  async run(errands: StoredErrand[]): Promise<void> {
    await Promise.all(errands.map((errand) => this.#attempt(errand)));
  }

  /** Starts those that the process which committed them did not finish. A slow one holds up no other. */
  async runOverdue(): Promise<void> {
    void this.run(await claimErrands(this.#with.database.pool, BATCH, RETRY_SECONDS));
  }

  async #attempt({ id, body }: StoredErrand): Promise<void> {
    if (this.#underWay.has(id)) return;
    this.#underWay.add(id);
    try {
      await this.#perform(body);
      await finishErrand(this.#with.database.pool, id);
    } catch (error) {
      this.#with.log.warn({ errand: id, reason: messageOf(error) }, 'an errand failed and will be tried again');
    } finally {
      this.#underWay.delete(id);
    }
  }

  async #perform(errand: Errand): Promise<void> {
    const { database, workflows, relay, dataDir } = this.#with;
    switch (errand.kind) {
      case 'signal':
        return workflows.signal(errand);
      case 'close_session':
        if (errand.session.workspace.mode === 'local') return relay.close(errand.session);
        return closeSession(dataDir, errand.session);
      case 'remove_files': {
        const { workspace, own, task_uid } = errand;
        if (workspace.mode === 'local') return relay.removeTask(workspace, task_uid);
        await removeTaskData(dataDir, task_uid, workspaceFolder(dataDir, workspace));
        if (own && (await releaseWorkspace(database.pool, workspace))) await removeWorkspace(dataDir, workspace);
      }
    }
  }
}
