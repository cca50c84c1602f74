// Which folder a local workspace's name stands for, and which client serves it.
import { Refusal } from '../domain/errors.ts';
import { LEASE_MS, type Poll } from '../domain/relay.ts';
import type { Sandboxing, WorkspaceRef } from '../domain/tools.ts';
import type { Db } from './database.ts';
import { CHANNEL } from './listener.ts';

export interface LocalWorkspace {
  key: number;
  /** As its latest client described it. */
  sandbox: Sandboxing | null;
  connected: boolean;
}

/** The subject under which a workspace's polls are woken. */
export const pollsOf = (workspaceKey: number): string => `workspace-${workspaceKey}`;
export const wakePolls = (keyColumn: string): string => `pg_notify('${CHANNEL.relay}', 'workspace-' || ${keyColumn})`;

/** Lists the workspace if it is new. */
export async function localWorkspace(
  db: Db,
  { owner = '', name }: Pick<WorkspaceRef, 'owner' | 'name'>,
): Promise<LocalWorkspace> {
  const { rows } = await db.query<LocalWorkspace>({
    name: 'local_workspace',
    text: `select key, sandbox, lease_until > now() as connected
           from local_workspaces where owner = $1 and name = $2`,
    values: [owner, name],
  });
  if (rows[0]) return rows[0];
  await db.query('insert into local_workspaces (owner, name) values ($1, $2) on conflict do nothing', [owner, name]);
  return localWorkspace(db, { owner, name });
}

/**
 * Takes or renews the lease, and tells whether the client holds it. Another client of the same folder has to wait.
 * Another folder is refused, for as long as the first is served or has tasks.
 */
export async function holdLease(db: Db, key: number, { client, folder, sandbox }: Poll): Promise<boolean> {
  const taken = await db.query({
    name: 'hold_lease',
    text: `update local_workspaces as w
           set client = $2, folder_id = $3, folder_label = $4, sandbox = $5,
             lease_until = now() + $6 * interval '1 millisecond'
           where key = $1 and (client = $2 or lease_until <= now())
             and (folder_id is null or folder_id = $3 or not exists (
               select from tasks where workspace = w.name and coalesce(owner, '') = w.owner))`,
    values: [key, client, folder.id, folder.label, sandbox, LEASE_MS],
  });
  if (taken.rowCount) return true;
  const { rows } = await db.query<{ name: string; folder_id: string; folder_label: string }>(
    'select name, folder_id, folder_label from local_workspaces where key = $1',
    [key],
  );
  const [bound] = rows;
  if (!bound || bound.folder_id === folder.id) return false;
  const remedy = 'Choose another name, or stop its client and delete its tasks.';
  throw new Refusal(409, 'workspace_taken', `Workspace "${bound.name}" is the folder ${bound.folder_label}. ${remedy}`);
}

export async function releaseLease(db: Db, key: number, client: string): Promise<void> {
  await db.query(
    `update local_workspaces set lease_until = '-infinity' where key = $1 and client = $2 returning ${wakePolls('key')}`,
    [key, client],
  );
}
