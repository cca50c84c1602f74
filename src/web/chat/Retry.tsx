import type { Limits, Task } from '../../client/index.ts';
import { useAction } from '../requests.ts';
import { Disclosure } from '../ui/Disclosure.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';

const LIMITS: { name: keyof Limits; label: string; step: string }[] = [
  { name: 'rounds', label: 'Rounds', step: '1' },
  { name: 'tokens', label: 'Tokens', step: '1' },
  { name: 'cost_usd', label: 'Cost in USD', step: 'any' },
  { name: 'seconds', label: 'Seconds', step: 'any' },
];

export function Retry({ task }: { task: Task }) {
  const { run, busy, problem } = useAction();
  return (
    <form
      class="retry"
      onSubmit={(event) => {
        event.preventDefault();
        const given = [...new FormData(event.currentTarget)].filter(([, value]) => value !== '');
        const limits: Limits = Object.fromEntries(given.map(([name, value]) => [name, Number(value)]));
        void run((client) => client.retry(task.id, given.length > 0 ? { limits } : {}));
      }}
    >
      <Disclosure class="limits" summary="Raise the limits" open={task.error?.code.includes('limit')}>
        {() => (
          <div>
            {LIMITS.map(({ name, label, step }) => (
              <label key={name}>
                {label}
                <input type="number" name={name} min="0" step={step} placeholder="Unchanged" />
              </label>
            ))}
          </div>
        )}
      </Disclosure>
      <button type="submit" aria-busy={busy}>
        <Icon name="resume" />
        Retry from the last step
      </button>
      <Problem text={problem} />
    </form>
  );
}
