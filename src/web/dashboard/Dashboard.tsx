import type { ListOptions } from '../../client/index.ts';
import { useQuery } from '../requests.ts';
import { dashboardHref } from '../route.ts';
import { Heading } from '../ui/Heading.tsx';
import { Pager } from '../ui/Pager.tsx';
import { Problem } from '../ui/Problem.tsx';
import { NewTask } from './NewTask.tsx';
import { TaskRow } from './TaskRow.tsx';

const PAGE_SIZE = 20;
const REFRESH_MS = 1500;

/** Each group pages by itself, with its cursor in the address under its name. */
const GROUPS: { name: string; heading: string; filter: ListOptions }[] = [
  { name: 'waiting', heading: 'Needs you', filter: { phase: ['WAITING_APPROVAL', 'WAITING_USER'] } },
  { name: 'working', heading: 'At work', filter: { phase: ['QUEUED', 'RUNNING', 'RESUMING', 'CANCELLING'] } },
  { name: 'recent', heading: 'Recent', filter: { active: false } },
];

export function Dashboard({ query }: { query: URLSearchParams }) {
  const cursors: Record<string, string> = Object.fromEntries(query);
  const { data, problem } = useQuery(
    query.toString(),
    (client, signal) =>
      Promise.all(
        GROUPS.map(async (group) => {
          const cursor = cursors[group.name];
          return { ...group, cursor, page: await client.list({ ...group.filter, cursor, limit: PAGE_SIZE, signal }) };
        }),
      ),
    { everyMs: REFRESH_MS },
  );
  const groups = data?.filter(({ page, cursor }) => page.data.length > 0 || cursor);

  return (
    <main class="dashboard">
      <Heading text="What should get done?" title="Tasks" />
      <NewTask />
      <Problem text={problem} />
      {groups?.length === 0 && (
        <p class="empty">No tasks yet. Those you start here, or over the API, will show here.</p>
      )}
      {groups?.map(({ name, heading, cursor, page }) => (
        <section key={name} class={`group ${name}`} aria-labelledby={name}>
          <h2 id={name}>{heading}</h2>
          <ul>
            {page.data.map((task) => (
              <TaskRow key={task.id} task={task} />
            ))}
          </ul>
          <Pager
            cursor={cursor}
            next={page.next_cursor}
            hrefAt={(at) => dashboardHref({ ...cursors, [name]: at })}
            labels={['Newest', 'Older']}
          />
        </section>
      ))}
    </main>
  );
}
