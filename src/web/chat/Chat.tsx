import { useState } from 'preact/hooks';
import { isActive, type Task, type Turn } from '../../client/index.ts';
import { taskHref } from '../route.ts';
import { Composer } from '../ui/Composer.tsx';
import { DemoNote, useModels } from '../ui/Models.tsx';
import { Queue } from './Queue.tsx';
import { Transcript } from './Transcript.tsx';

export function Chat({ task, turns }: { task: Task; turns: Turn[] }) {
  const scripted = useModels().some(({ id, demo }) => demo && id === task.model);
  const [sent, setSent] = useState(0);
  return (
    <section class="chat" aria-label="Chat">
      <Transcript task={task} turns={turns} sent={sent} />
      <div class="column dock">
        {task.queued > 0 && <Queue task={task} />}
        {task.parent ? (
          <p class="empty">
            This is a subagent. It reports to <a href={taskHref(task.parent)}>the task that started it</a>.
          </p>
        ) : (
          <MessageBox task={task} onSent={() => setSent(sent + 1)} />
        )}
        {scripted && <DemoNote />}
      </div>
    </section>
  );
}

function MessageBox({ task: { id, phase }, onSent }: { task: Task; onSent(): void }) {
  const box = { draft: id, label: 'Message', onSent };
  return isActive(phase) ? (
    <Composer
      {...box}
      placeholder="Steer this turn, or queue the next"
      onEnter={{ label: 'Steer', deliver: (client, input) => client.steer(id, input) }}
      onAltEnter={{ label: 'Queue', deliver: (client, input) => client.send(id, input, { queue: true }) }}
    />
  ) : (
    <Composer
      {...box}
      placeholder="Send a message"
      onEnter={{ label: 'Send', deliver: (client, input) => client.send(id, input) }}
    />
  );
}
