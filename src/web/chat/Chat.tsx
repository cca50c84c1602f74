import { isActive, type Task, type Turn } from '../../client/index.ts';
import { taskHref } from '../route.ts';
import { Composer } from '../ui/Composer.tsx';
import { DemoNote, useModels } from '../ui/Models.tsx';
import { Queue } from './Queue.tsx';
import { Transcript } from './Transcript.tsx';

export function Chat({ task, turns }: { task: Task; turns: Turn[] }) {
  const scripted = useModels().some(({ id, demo }) => demo && id === task.model);
  return (
    <section class="chat" aria-label="Chat">
      <Transcript task={task} turns={turns} />
      <div class="column dock">
        {task.queued > 0 && <Queue task={task} />}
        {task.parent ? (
          <p class="empty">
            This is a subagent. It reports to <a href={taskHref(task.parent)}>the task that started it</a>.
          </p>
        ) : (
          <MessageBox task={task} />
        )}
        {scripted && <DemoNote />}
      </div>
    </section>
  );
}

function MessageBox({ task: { id, phase } }: { task: Task }) {
  return isActive(phase) ? (
    <Composer
      draft={id}
      label="Message"
      placeholder="Steer this turn, or queue the next"
      onEnter={{ label: 'Steer', deliver: (client, input) => client.steer(id, input) }}
      onAltEnter={{ label: 'Queue', deliver: (client, input) => client.send(id, input, { queue: true }) }}
    />
  ) : (
    <Composer
      draft={id}
      label="Message"
      placeholder="Send a message"
      onEnter={{ label: 'Send', deliver: (client, input) => client.send(id, input) }}
    />
  );
}
