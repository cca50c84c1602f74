import { isActive, type Task } from '../client/index.ts';
import { cost, tokens } from './format.ts';
import { useAction } from './requests.ts';
import { dashboardHref, PANES, type Pane, taskHref } from './route.ts';
import { Elapsed } from './ui/Clock.tsx';
import { Confirm } from './ui/Confirm.tsx';
import { Heading } from './ui/Heading.tsx';
import { Icon } from './ui/Icon.tsx';
import { PhaseBadge } from './ui/PhaseBadge.tsx';
import { Problem } from './ui/Problem.tsx';
import { Recoveries } from './ui/Recoveries.tsx';

export const PANE_LABELS: Record<Pane, string> = { timeline: 'Timeline', files: 'Files', changes: 'Changes' };

export function TaskHeader({ task, pane }: { task: Task; pane?: Pane }) {
  const cancel = useAction();
  const spent = cost(task.usage);
  return (
    <header class="task-header">
      <a class="button quiet up" href={task.parent ? taskHref(task.parent) : dashboardHref()}>
        <Icon name="back" />
        <span class="unseen">{task.parent ? 'Parent task' : 'All tasks'}</span>
      </a>
      <Heading text={task.title || task.id} />
      <div class="buttons">
        {isActive(task.phase) && (
          <button
            type="button"
            aria-busy={cancel.busy || task.phase === 'CANCELLING'}
            onClick={() => cancel.run((client) => client.cancel(task.id, { turn: task.turn }))}
          >
            <Icon name="stop" />
            <span class="label">Cancel</span>
          </button>
        )}
        {!task.parent && <Delete task={task} />}
      </div>
      <div class="facts">
        <span role="status">
          <PhaseBadge phase={task.phase} />
        </span>
        <span title="Time at work">
          <Elapsed task={task} />
        </span>
        <span>{tokens(task.usage)}</span>
        {spent && <span>{spent}</span>}
        <span>{task.model}</span>
        <Recoveries task={task} />
      </div>
      <Views task={task} pane={pane} />
      <Problem text={cancel.problem} />
    </header>
  );
}

function Delete({ task }: { task: Task }) {
  return (
    <Confirm
      icon="trash"
      verb="Delete"
      question="Delete this task?"
      action={async (client) => {
        await client.delete(task.id);
        location.replace(dashboardHref());
      }}
    >
      It stops, and its conversation is removed for good. So is its workspace, unless that is a named or local one.
    </Confirm>
  );
}

function Views({ task, pane }: { task: Task; pane?: Pane }) {
  const applies = { timeline: true, files: task.workspace?.mode === 'server', changes: task.workspace !== undefined };
  const offered = PANES.filter((name) => applies[name]);
  return (
    <nav aria-label="Views of this task">
      {[undefined, ...offered].map((name) => (
        <a key={name} href={taskHref(task.id, name)} aria-current={name === pane ? 'page' : undefined}>
          {name ? PANE_LABELS[name] : 'Chat'}
        </a>
      ))}
    </nav>
  );
}
