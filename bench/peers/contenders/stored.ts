import { Connection, WorkflowClient } from '@temporalio/client';
import { query } from '../../../test/support/shared-servers.ts';
import { sum } from '../../measure.ts';
import type { Setting } from '../contender.ts';

export async function rowBytes(databaseUrl: string): Promise<number> {
  const tables = await query(databaseUrl, 'select relid::regclass::text as name from pg_stat_user_tables');
  const sizes = tables.map(({ name }) => `select sum(pg_column_size(stored.*)) as bytes from ${name} stored`);
  return sum((await query(databaseUrl, sizes.join(' union all '))).map(({ bytes }) => Number(bytes)));
}

export async function connectWorkflows({ defer }: Setting, address: string): Promise<WorkflowClient> {
  const connection = await Connection.connect({ address });
  defer(() => connection.close());
  return new WorkflowClient({ connection });
}

export async function historyBytes(workflows: WorkflowClient): Promise<number> {
  let bytes = 0;
  for await (const { workflowId, runId } of workflows.list()) {
    bytes += (await workflows.getHandle(workflowId, runId).describe()).historySize;
  }
  return bytes;
}
