import { Client, Connection } from '@temporalio/client';
import { afterAll } from 'vitest';

/** An operator's own way into Temporal, for the rest of the file. */
export function temporalClient(address: string, namespace: string) {
  const connection = Connection.lazy({ address });
  afterAll(() => connection.close());
  return new Client({ connection, namespace });
}

export async function holdfastAttributes(temporal: Client, id: string) {
  const { typedSearchAttributes } = await temporal.workflow.getHandle(id).describe();
  const pairs = typedSearchAttributes.getAll().map(({ key, value }) => [key.name, value]);
  return Object.fromEntries(pairs.filter(([name]) => name.startsWith('Holdfast')));
}
