import type { WorkspaceRef } from '../domain/tools.ts';
import type { Db } from './database.ts';

const keyOf = ({ owner = '', name }: WorkspaceRef) => [owner, name];

export async function wasMade(db: Db, workspace: WorkspaceRef): Promise<boolean> {
  const text = 'select from workspaces where owner = $1 and name = $2';
  return (await db.query({ name: 'workspace_was_made', text, values: keyOf(workspace) })).rowCount === 1;
}

export async function markMade(db: Db, workspace: WorkspaceRef): Promise<void> {
  const text = 'insert into workspaces values ($1, $2) on conflict do nothing';
  await db.query({ name: 'mark_workspace_made', text, values: keyOf(workspace) });
}

/** Forgets the workspace, unless a task still uses it. */
export async function releaseWorkspace(db: Db, workspace: WorkspaceRef): Promise<boolean> {
  const users = `select from tasks where coalesce(owner, '') = $1 and workspace = $2 limit 1`;
  if ((await db.query(users, keyOf(workspace))).rowCount) return false;
  await db.query('delete from workspaces where owner = $1 and name = $2', keyOf(workspace));
  return true;
}
