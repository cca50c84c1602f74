import { useMemo } from 'preact/hooks';
import { asText } from '../format.ts';
import { changedLines, Diff } from '../ui/Diff.tsx';
import { Verbatim } from '../ui/Text.tsx';
import { type Call, changeOf } from './calls.ts';

interface Props {
  call: Call;
  /** Arguments that are on show already. */
  except?: string[];
  previewLines?: number;
}

/** Every argument of a call, with the text of an edit or a write as a diff. */
export function Arguments({ call, except = [], previewLines }: Props) {
  const change = changeOf(call);
  const lines = useMemo(() => change && changedLines(change.before, change.after), [change?.before, change?.after]);
  const listed = Object.entries(call.arguments).filter(
    ([name]) => ![...except, ...(change?.shown ?? [])].includes(name),
  );
  return (
    <>
      {listed.length > 0 && (
        <dl class="arguments">
          {listed.map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>
                <Verbatim text={asText(value)} />
              </dd>
            </div>
          ))}
        </dl>
      )}
      {lines && <Diff lines={lines} preview={previewLines} />}
    </>
  );
}
