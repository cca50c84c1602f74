import { Icon, type IconName } from './Icon.tsx';

interface Props {
  icon: IconName;
  label: string;
  accept?: string;
  onFiles(files: File[]): void;
}

export function FileButton({ icon, label, accept, onFiles }: Props) {
  return (
    <label class="button quiet file-button">
      <Icon name={icon} />
      <span class="label">{label}</span>
      <input
        type="file"
        class="unseen"
        multiple
        accept={accept}
        onChange={({ currentTarget }) => {
          onFiles([...(currentTarget.files ?? [])]);
          currentTarget.value = '';
        }}
      />
    </label>
  );
}
