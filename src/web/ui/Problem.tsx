import { Icon } from './Icon.tsx';

export function Problem({ text }: { text: string | undefined }) {
  if (!text) return null;
  return (
    <p class="problem" role="alert">
      <Icon name="alert" />
      {text}
    </p>
  );
}
