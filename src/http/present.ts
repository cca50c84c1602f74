import { type TaskRecord, viewOf } from '../domain/task-record.ts';
import type { Task } from '../domain/views.ts';
import { workspaceFolder } from '../workspace/folders.ts';
import type { Services } from './services.ts';

/** A task with what only this process knows of it: where its files are, and where Temporal shows it. */
export function present({ dataDir, temporalUiUrl, workflows }: Services, record: TaskRecord): Task {
  const task = viewOf(record);
  const { workspace } = record.settings;
  if (task.workspace && workspace?.mode === 'server') task.workspace.path = workspaceFolder(dataDir, workspace);
  if (temporalUiUrl) {
    const namespace = encodeURIComponent(workflows.namespace);
    task.temporal_url = `${temporalUiUrl}/namespaces/${namespace}/workflows/${task.id}`;
  }
  return task;
}
