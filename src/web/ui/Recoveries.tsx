import type { Task } from '../../client/index.ts';
import { count } from '../format.ts';
import { Icon } from './Icon.tsx';

export function Recoveries({ task }: { task: Task }) {
  if (task.recoveries === 0) return null;
  return (
    <span class="recoveries">
      <Icon name="resume" />
      {count(task.recoveries, 'recovery', 'recoveries')}
    </span>
  );
}
