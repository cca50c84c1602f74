import type { Task } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { describeCall } from '../chat/calls.ts';
import { cost, tokens } from '../format.ts';
import { taskHref } from '../route.ts';
import { Ago, Elapsed } from '../ui/Clock.tsx';
import { PhaseBadge } from '../ui/PhaseBadge.tsx';
import { Recoveries } from '../ui/Recoveries.tsx';
import { Verbatim } from '../ui/Text.tsx';

export function TaskRow({ task }: { task: Task }) {
  return (
    <li>
      <a class="task-row" href={taskHref(task.id)}>
        <span class="title">{task.title || task.id}</span>
        <span class="detail">
          {task.owner && <span class="tag">{task.owner}</span>}
          <Recoveries task={task} />
          <Verbatim text={headline(latestNews(task), 160)} />
        </span>
        <span class="facts">
          <PhaseBadge phase={task.phase} />
          <span>
            <Elapsed task={task} />
          </span>
          <span>{cost(task.usage) ?? tokens(task.usage)}</span>
          <Ago time={task.last_activity_at} />
        </span>
      </a>
    </li>
  );
}

function latestNews({ decisions: [decision], error, output, model }: Task): string {
  if (!decision) return error?.message ?? output ?? model;
  const { verb, subject } = describeCall(decision);
  return `${verb} ${subject}`;
}
