import { Chat } from './chat/Chat.tsx';
import { useLiveTask } from './live-task.ts';
import { Changes } from './panes/Changes.tsx';
import { Files } from './panes/Files.tsx';
import { Timeline } from './panes/Timeline.tsx';
import { dashboardHref, type Pane } from './route.ts';
import { PANE_LABELS, TaskHeader } from './TaskHeader.tsx';
import { Heading } from './ui/Heading.tsx';

const PANE_VIEWS = { timeline: Timeline, files: Files, changes: Changes };

export function TaskPage({ id, pane, query }: { id: string; pane?: Pane; query: URLSearchParams }) {
  const { task, turns, problem } = useLiveTask(id);
  if (problem) {
    return (
      <main class="notice-page">
        <Heading text="Nothing to show" />
        <p>{problem}</p>
        <a href={dashboardHref()}>See all tasks</a>
      </main>
    );
  }
  if (!task) return <main aria-busy="true" />;

  const PaneView = pane && PANE_VIEWS[pane];
  return (
    <main class={pane ? 'task with-pane' : 'task'}>
      <TaskHeader task={task} pane={pane} />
      <Chat task={task} turns={turns} />
      {PaneView && (
        <aside key={pane} class={`pane ${pane}`} aria-label={PANE_LABELS[pane]}>
          <PaneView task={task} query={query} />
        </aside>
      )}
    </main>
  );
}
