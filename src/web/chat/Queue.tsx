import type { Task } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { count } from '../format.ts';
import { useAction, useQuery } from '../requests.ts';
import { Problem } from '../ui/Problem.tsx';

export function Queue({ task }: { task: Task }) {
  const queue = useQuery(task.id, (client, signal) => client.queue(task.id, { signal }), {
    version: `${task.queued} ${task.phase} ${task.turn}`,
    everyMs: 5000,
  });
  const { run, problem } = useAction();
  const messages = queue.data?.data ?? [];
  const paused = messages.some((message) => message.paused);
  return (
    <section class="queue" aria-label="Queue">
      <header>
        <span class="eyebrow">{paused ? 'Queue paused' : 'Up next'}</span>
        {paused && (
          <button type="button" class="link" onClick={() => run((client) => client.resumeQueue(task.id))}>
            Resume
          </button>
        )}
      </header>
      <ol>
        {messages.map(({ id, text, images }) => (
          <li key={id}>
            <span>{headline(text, 200)}</span>
            {images && <span class="tag">{count(images.length, 'image')}</span>}
            <button type="button" class="link" onClick={() => run((client) => client.withdraw(task.id, id))}>
              Withdraw
            </button>
          </li>
        ))}
      </ol>
      <Problem text={problem ?? queue.problem} />
    </section>
  );
}
