import { isActive, type Task } from '../../client/index.ts';

export interface PaneProps {
  task: Task;
  query: URLSearchParams;
}

/** A pane follows a task that is at work, and looks once more whenever it changes phase or turn. */
export const freshnessFor = (task: Task) => ({
  version: `${task.phase} ${task.turn}`,
  everyMs: isActive(task.phase) && (task.decisions.length > 0 ? 15_000 : 1500),
});
