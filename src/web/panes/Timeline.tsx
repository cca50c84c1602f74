import { Fragment } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { HistoryRun, HistoryStep, HistoryTurn } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { count, moment, preciseDuration } from '../format.ts';
import { useQuery } from '../requests.ts';
import { taskHref } from '../route.ts';
import { Disclosure } from '../ui/Disclosure.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Pager } from '../ui/Pager.tsx';
import { PhaseBadge } from '../ui/PhaseBadge.tsx';
import { Problem } from '../ui/Problem.tsx';
import { freshnessFor, type PaneProps } from './pane.ts';

const STEPS_AT_FIRST = 40;
const STEPS_PER_CLICK = 500;
/** Longer pauses, such as a wait for a person, are drawn this long so that the steps stay visible. */
const MAX_DRAWN_PAUSE_MS = 2000;

export function Timeline({ task, query }: PaneProps) {
  const cursor = query.get('cursor') ?? undefined;
  const { data, problem } = useQuery(
    cursor ?? '',
    (client, signal) => client.history(task.id, { cursor, signal }),
    freshnessFor(task),
  );
  const turns = useMemo(
    () =>
      data?.data.map((turn, index, all) => <TurnTimeline key={turn.id} turn={turn} open={index >= all.length - 2} />),
    [data],
  );
  return (
    <>
      <header>
        <h2>Timeline</h2>
        {task.temporal_url && (
          <a class="button quiet" href={task.temporal_url} target="_blank" rel="noreferrer">
            Open in Temporal
            <Icon name="external" />
          </a>
        )}
      </header>
      <Problem text={problem} />
      {turns?.length === 0 && <p class="empty">Temporal holds no history for this task.</p>}
      {turns}
      <Pager
        cursor={cursor}
        next={data?.next_cursor ?? null}
        hrefAt={(at) => taskHref(task.id, 'timeline', { cursor: at })}
        labels={['First turns', 'Later turns']}
      />
    </>
  );
}

function TurnTimeline({ turn, open }: { turn: HistoryTurn; open: boolean }) {
  const summary = (
    <>
      <h3>{headline(turn.request.text) || 'Images'}</h3>
      <PhaseBadge phase={turn.phase} />
    </>
  );
  return (
    <Disclosure class="turn-timeline" summary={summary} open={open}>
      {() => {
        const bars = barsOf(turn.runs.flatMap(({ steps }) => steps));
        return turn.runs.map((run) => (
          <Fragment key={run.run}>
            {run.reason && <Recovery reason={run.reason} />}
            <Run run={run} bars={bars} />
          </Fragment>
        ));
      }}
    </Disclosure>
  );
}

function Recovery({ reason }: { reason: string }) {
  return (
    <p class="recovery">
      <Icon name="resume" />
      <span>
        <strong>Recovered.</strong> {reason}
      </span>
    </p>
  );
}

function Run({ run, bars }: { run: HistoryRun; bars: Map<HistoryStep, Bar> }) {
  const [shown, setShown] = useState(STEPS_AT_FIRST);
  const first = Math.max(0, run.steps.length - shown);
  return (
    <section class="run">
      <header>
        <h4>Run {run.run}</h4>
        <span class="workers">{run.workers.join(', ')}</span>
        <time dateTime={run.started_at} title={moment(run.started_at)}>
          {preciseDuration(lengthMs(run))}
        </time>
      </header>
      {first > 0 && (
        <button type="button" class="earlier" onClick={() => setShown(shown + STEPS_PER_CLICK)}>
          Show earlier · {count(first, 'step')} more
        </button>
      )}
      <ol start={first + 1}>
        {run.steps.slice(first).map((step, index) => (
          <Step key={first + index} step={step} bar={bars.get(step)} />
        ))}
      </ol>
    </section>
  );
}

function Step({ step, bar }: { step: HistoryStep; bar: Bar | undefined }) {
  const { kind, status, summary, attempts = 1, failure } = step;
  return (
    <li class="step" data-kind={kind} data-status={status}>
      <span class="summary" title={summary}>
        {summary}
      </span>
      <span class="track" style={bar} />
      <span class="length">{outcomeOf(step)}</span>
      {attempts > 1 && <span class="note">{count(attempts, 'attempt')}</span>}
      {failure && status !== 'lost' && <span class="note">{failure}</span>}
    </li>
  );
}

function outcomeOf(step: HistoryStep): string {
  if (step.status === 'completed') return preciseDuration(lengthMs(step));
  // Only the attempt was lost: the next run takes the step up again.
  return step.status === 'lost' ? 'cut off' : step.status;
}

const lengthMs = ({ started_at, ended_at }: HistoryRun | HistoryStep): number =>
  (ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at);

type Bar = { '--from': number; '--length': number };

/** Where each step lies within its turn, as fractions. */
function barsOf(steps: HistoryStep[]): Map<HistoryStep, Bar> {
  let origin = Date.parse(steps[0]?.started_at ?? '');
  let end = 1;
  const placed = steps.map((step) => {
    origin += Math.max(0, Date.parse(step.started_at) - origin - end - MAX_DRAWN_PAUSE_MS);
    const from = Date.parse(step.started_at) - origin;
    end = Math.max(end, from + lengthMs(step));
    return { step, from };
  });
  return new Map(placed.map(({ step, from }) => [step, { '--from': from / end, '--length': lengthMs(step) / end }]));
}
