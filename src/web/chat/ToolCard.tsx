import type { DecisionAnswer, ToolPart } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { taskHref } from '../route.ts';
import { Disclosure } from '../ui/Disclosure.tsx';
import { Icon } from '../ui/Icon.tsx';
import { TaskImages } from '../ui/Picture.tsx';
import { Output, Verbatim } from '../ui/Text.tsx';
import { Arguments } from './Arguments.tsx';
import { changeOf, describeCall } from './calls.ts';

const DIFF_PREVIEW_LINES = 14;
/** A subject up to this long can be read in the card's one line, even on a phone. */
const SHORT_SUBJECT_CHARS = 60;

const STATUS_LABELS: Record<ToolPart['status'], string> = {
  pending: 'Waiting',
  running: 'Running',
  ok: 'Done',
  error: 'Failed',
  denied: 'Denied',
  cancelled: 'Cancelled',
  unknown: 'Outcome unknown',
};

export function ToolCard({ task, part }: { task: string; part: ToolPart }) {
  const { name, status, output, images, decision, subagent } = part;
  const { icon, verb, subject, shown } = describeCall(part);
  const line = headline(subject, SHORT_SUBJECT_CHARS);
  const changesFile = changeOf(part) !== undefined;
  const wentWrong = status === 'error' || status === 'unknown';
  return (
    <div class="tool" data-status={status} data-tool={name}>
      <Disclosure
        class="call"
        open={name === 'shell' || name === 'ask_user' || changesFile || wentWrong || images !== undefined}
        summary={
          <>
            <Icon name={icon} />
            <span class="verb">{verb}</span>
            <code class="subject">
              <Verbatim text={line} />
            </code>
            <span class="status">{status === 'ok' ? <Done /> : STATUS_LABELS[status]}</span>
          </>
        }
      >
        {() => (
          <>
            <Arguments
              call={part}
              except={decision?.kind === 'question' ? ['questions'] : line === subject ? shown : []}
              previewLines={DIFF_PREVIEW_LINES}
            />
            {output && !(changesFile && status === 'ok') && (
              <Output text={output} keep={icon === 'terminal' ? 'end' : 'start'} />
            )}
            <TaskImages task={task} images={images} alt={`Image from ${verb} ${line}`} />
          </>
        )}
      </Disclosure>
      {decision && <Verdict decision={decision} />}
      {subagent && (
        <p class="footnote">
          <a href={taskHref(subagent)}>Open the subagent</a>
        </p>
      )}
    </div>
  );
}

function Done() {
  return (
    <>
      <Icon name="check" />
      <span class="unseen">{STATUS_LABELS.ok}</span>
    </>
  );
}

function Verdict({ decision: { answer, expired, reason } }: { decision: NonNullable<ToolPart['decision']> }) {
  if (!answer && !expired) return null;
  return (
    <p class="footnote">
      <Icon name={answer ? 'person' : 'clock'} />
      <span>
        <strong>{answer ? verdictOf(answer) : 'Nobody answered'}</strong> {reason}
      </span>
    </p>
  );
}

function verdictOf(answer: DecisionAnswer): string {
  const by = answer.by ? ` by ${answer.by}` : '';
  if (!('approve' in answer)) return `Answered${by}`;
  const scope = answer.remember ? ', for the rest of the task' : '';
  return `${answer.approve ? 'Approved' : 'Denied'}${by}${scope}${answer.reason ? `: ${answer.reason}` : ''}`;
}
