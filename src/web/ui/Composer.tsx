import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Holdfast, Input } from '../../client/index.ts';
import { MAX_IMAGE_BYTES } from '../../domain/limits.ts';
import { fileSize } from '../format.ts';
import { useAction } from '../requests.ts';
import { FileButton } from './FileButton.tsx';
import { Icon } from './Icon.tsx';
import { Picture } from './Picture.tsx';
import { Problem } from './Problem.tsx';

interface Delivery {
  label: string;
  deliver(client: Holdfast, input: Input): Promise<unknown>;
}

interface Props {
  /** What is typed is kept under this name until it is sent. */
  draft: string;
  label: string;
  placeholder: string;
  onEnter: Delivery;
  onAltEnter?: Delivery;
  onSent?(): void;
  /** Further controls. */
  children?: ComponentChildren;
}

export function Composer({ draft, label, placeholder, onEnter, onAltEnter, onSent, children }: Props) {
  const [text, setText] = useDraft(draft);
  const [images, setImages] = useState<File[]>([]);
  const { run, busy, problem } = useAction();
  const empty = text.trim() === '' && images.length === 0;

  const submit = ({ deliver }: Delivery) =>
    empty ||
    run(async (client) => {
      await deliver(client, await inputOf(text, images));
      // Whatever was added while it was on its way stays in the box.
      setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setImages((now) => now.filter((image) => !images.includes(image)));
      onSent?.();
    });
  const attach = (files: Iterable<File> = []) =>
    setImages([...images, ...[...files].filter(({ type }) => type.startsWith('image/'))]);
  const submitOnEnter = (event: KeyboardEvent) => {
    // A phone's keyboard has no other way to break a line.
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing || matchMedia('(pointer: coarse)').matches) return;
    event.preventDefault();
    submit((event.altKey && onAltEnter) || onEnter);
  };

  return (
    <div class="composer">
      <Problem text={problem} />
      {images.length > 0 && (
        <div class="attachments">
          {images.map((image) => (
            <button
              key={image}
              type="button"
              aria-label={`Remove ${image.name}`}
              onClick={() => setImages(images.filter((other) => other !== image))}
            >
              <Picture blob={image} alt="" />
              <Icon name="close" />
            </button>
          ))}
        </div>
      )}
      <textarea
        aria-label={label}
        placeholder={placeholder}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={submitOnEnter}
        onPaste={(event) => attach(event.clipboardData?.files)}
        onDrop={(event) => {
          if (event.dataTransfer?.files.length) event.preventDefault();
          attach(event.dataTransfer?.files);
        }}
      />
      <div class="controls">
        <FileButton icon="image" label="Attach images" accept="image/*" onFiles={attach} />
        {children}
        <div class="buttons">
          {onAltEnter && (
            <button type="button" title="Alt+Enter" aria-disabled={empty} onClick={() => submit(onAltEnter)}>
              {onAltEnter.label}
            </button>
          )}
          <button
            type="button"
            class="primary"
            title="Enter"
            aria-disabled={empty}
            aria-busy={busy}
            onClick={() => submit(onEnter)}
          >
            {onEnter.label}
            <Icon name="send" />
          </button>
        </div>
      </div>
    </div>
  );
}

const MAX_DRAFT_CHARS = 100_000;

function useDraft(name: string) {
  const item = `holdfast.draft.${name}`;
  const [text, setText] = useState(() => sessionStorage.getItem(item) ?? '');
  useEffect(() => {
    if (text && text.length <= MAX_DRAFT_CHARS) sessionStorage.setItem(item, text);
    else sessionStorage.removeItem(item);
  }, [item, text]);
  return [text, setText] as const;
}

async function inputOf(text: string, images: File[]): Promise<Input> {
  if (images.length === 0) return text;
  const parts = await Promise.all(images.map(async (file) => ({ type: 'image' as const, data: await dataUrl(file) })));
  return text.trim() === '' ? parts : [{ type: 'text', text }, ...parts];
}

function dataUrl(file: File): Promise<string> {
  if (file.size > MAX_IMAGE_BYTES) throw new Error(`${file.name} is larger than ${fileSize(MAX_IMAGE_BYTES)}.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
