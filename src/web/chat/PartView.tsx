import { Component } from 'preact';
import { useState } from 'preact/hooks';
import type { Part, Turn } from '../../client/index.ts';
import { Disclosure } from '../ui/Disclosure.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Markdown } from '../ui/Markdown.tsx';
import { TaskImages } from '../ui/Picture.tsx';
import { ToolCard } from './ToolCard.tsx';

interface Props {
  task: string;
  part: Part;
}

export class PartView extends Component<Props> {
  /** The fold replaces a part that changes, so the same object needs no second look. */
  override shouldComponentUpdate({ part }: Props): boolean {
    return part !== this.props.part;
  }

  render({ task, part }: Props) {
    switch (part.type) {
      case 'text':
        return <Markdown text={part.text} streaming={part.partial} />;
      case 'reasoning':
        return (
          <Disclosure class="reasoning" summary={part.partial ? 'Thinking…' : 'Reasoning'}>
            {() => <Markdown text={part.text} streaming={part.partial} />}
          </Disclosure>
        );
      case 'tool':
        return <ToolCard task={task} part={part} />;
      case 'steer':
        return <Steer task={task} said={part} label="Steer" />;
      case 'error':
        return (
          <div class="failure" role="alert">
            <Icon name="alert" />
            <p>{part.message}</p>
            <code>{part.code}</code>
          </div>
        );
    }
  }
}

export function Steer({ task, said, label }: { task: string; said: Turn['request']; label: string }) {
  return (
    <div class="steer">
      <span class="eyebrow">{label}</span>
      <Said task={task} said={said} />
    </div>
  );
}

/** A person's words, exactly as they were typed. */
export function Said({ task, said: { text, images } }: { task: string; said: Turn['request'] }) {
  return (
    <div class="said">
      {text && <Words text={text} />}
      <TaskImages task={task} images={images} alt="Attached image" />
    </div>
  );
}

const LONG_MESSAGE_CHARS = 1200;

function Words({ text }: { text: string }) {
  const [whole, setWhole] = useState(text.length <= LONG_MESSAGE_CHARS);
  if (whole) return <p>{text}</p>;
  return (
    <p>
      {text.slice(0, LONG_MESSAGE_CHARS)}…{' '}
      <button type="button" class="link" onClick={() => setWhole(true)}>
        Show all
      </button>
    </p>
  );
}
