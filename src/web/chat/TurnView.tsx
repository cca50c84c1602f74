import type { ComponentChildren } from 'preact';
import { isActive, type Part, type Phase, type Task, type Turn } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { taskHref } from '../route.ts';
import { Countdown } from '../ui/Clock.tsx';
import { Confirm } from '../ui/Confirm.tsx';
import { Icon } from '../ui/Icon.tsx';
import { DecisionCard } from './DecisionCard.tsx';
import { PartView, Said, Steer } from './PartView.tsx';
import { Retry } from './Retry.tsx';

const PROGRESS: Partial<Record<Phase, string>> = {
  QUEUED: 'Waiting for a worker',
  RUNNING: 'Working',
  RESUMING: 'Resuming from the last committed step',
  CANCELLING: 'Stopping',
  CANCELLED: 'Cancelled',
};

interface Props {
  task: Task;
  turn: Turn;
  /** The first part to draw. */
  from: number;
  /** Stands in for the parts before it. */
  children?: ComponentChildren;
}

export function TurnView({ task, turn, from, children }: Props) {
  const isLatest = turn.id === task.turn;
  const decisions = isLatest ? task.decisions : [];
  const hasCard = (part: Part) =>
    part.type === 'tool' && decisions.some(({ step, subagent }) => step === part.step && !subagent);
  return (
    <article class="turn" data-phase={turn.phase}>
      <h2 class="unseen">{headline(turn.request.text) || 'Images'}</h2>
      <div class="request">
        <Said task={task.id} said={turn.request} />
        {!task.parent && <Rewind task={task} turn={turn} />}
      </div>
      <div class="reply">
        {children}
        {turn.parts
          .slice(from)
          .map(
            (part, index) => hasCard(part) || <PartView key={keyOf(part, from + index)} task={task.id} part={part} />,
          )}
        {turn.steers?.map((steer) => (
          <Steer key={steer.id} task={task.id} said={steer} label="Steer · waiting to join the turn" />
        ))}
        {decisions.map((decision) => (
          <DecisionCard key={decision.id} task={task.id} decision={decision} />
        ))}
        <Progress turn={turn} />
        {isLatest && turn.phase === 'FAILED' && !task.parent && <Retry task={task} />}
        {turn.run > 1 && (
          <a class="runs" href={taskHref(task.id, 'timeline')}>
            <Icon name="resume" />
            {isActive(turn.phase) ? `Run ${turn.run} of this turn` : `One turn, in ${turn.run} runs`}
          </a>
        )}
      </div>
    </article>
  );
}

const keyOf = (part: Part, index: number): string => (part.type === 'tool' ? part.step : `${part.type} ${index}`);

function Progress({ turn: { phase, retrying } }: { turn: Turn }) {
  if (retrying) {
    return (
      <p class="progress retrying">
        <span>
          <span role="status">The provider failed: {retrying.message}</span> Trying again <Countdown to={retrying.at} />
          .
        </span>
      </p>
    );
  }
  return PROGRESS[phase] ? <p class="progress">{PROGRESS[phase]}</p> : null;
}

function Rewind({ task, turn }: { task: Task; turn: Turn }) {
  return (
    <Confirm
      icon="rewind"
      verb="Rewind"
      question="Rewind to before this message?"
      action={(client) => client.rewind(task.id, { turn: turn.id })}
    >
      This turn and all later ones are dropped. Files, and whatever else the agent did, stay as they are.
    </Confirm>
  );
}
