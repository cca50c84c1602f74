import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from './Icon.tsx';

interface Props {
  class: string;
  summary: ComponentChildren;
  /** Holds until the reader chooses otherwise. */
  open?: boolean;
  /** Called only while open, so what is folded away costs nothing. */
  children: () => ComponentChildren;
}

export function Disclosure({ class: className, summary, open = false, children }: Props) {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <details
      class={className}
      open={isOpen}
      onToggle={({ currentTarget }) => currentTarget.open !== isOpen && setChosen(currentTarget.open)}
    >
      <summary>
        {summary}
        <Icon name="chevron" />
      </summary>
      {isOpen && children()}
    </details>
  );
}
