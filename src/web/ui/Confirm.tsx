import type { ComponentChildren } from 'preact';
import { useId, useRef } from 'preact/hooks';
import { useAction, type Work } from '../requests.ts';
import { Icon, type IconName } from './Icon.tsx';
import { Problem } from './Problem.tsx';

interface Props {
  icon: IconName;
  verb: string;
  question: string;
  action: Work;
  /** What will be lost. */
  children: ComponentChildren;
}

/** A button for something that cannot be undone. */
export function Confirm({ icon, verb, question, action, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const { run, problem } = useAction();
  const close = () => dialog.current?.close();
  return (
    <>
      <button type="button" class="quiet confirm" aria-haspopup="dialog" onClick={() => dialog.current?.showModal()}>
        <Icon name={icon} />
        <span class="label">{verb}</span>
      </button>
      <dialog ref={dialog} aria-labelledby={heading}>
        <h2 id={heading}>{question}</h2>
        <p>{children}</p>
        <Problem text={problem} />
        <div class="buttons">
          <button type="button" onClick={close}>
            Keep
          </button>
          <button type="button" class="danger" onClick={() => run((client) => action(client).then(close))}>
            {verb}
          </button>
        </div>
      </dialog>
    </>
  );
}
