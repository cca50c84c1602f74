import type { Holdfast } from '../../client/index.ts';
import { useAction } from '../requests.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';

interface Props {
  name: string;
  label: string;
  load(client: Holdfast): Promise<Blob>;
}

/** A link cannot send the key, so the bytes are fetched first. */
export function Download({ name, label, load }: Props) {
  const { run, busy, problem } = useAction();
  const save = async (client: Holdfast) => {
    const href = URL.createObjectURL(new Blob([await load(client)], { type: 'application/octet-stream' }));
    Object.assign(document.createElement('a'), { href, download: name }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <>
      <button type="button" class="quiet" aria-busy={busy} onClick={() => run(save)}>
        <Icon name="download" />
        {label}
      </button>
      <Problem text={problem} />
    </>
  );
}
