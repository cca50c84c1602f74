import { useLayoutEffect, useState } from 'preact/hooks';
import type { Task, Turn } from '../../client/index.ts';
import { count } from '../format.ts';
import { Icon } from '../ui/Icon.tsx';
import { useFollowing } from './scrolling.ts';
import { TurnView } from './TurnView.tsx';

/** Requests and parts are entries. Only the last are drawn, so a long task opens as fast as a short one. */
const ENTRIES_AT_FIRST = 60;
const ENTRIES_PER_CLICK = 200;

/** Goes to the end whenever `sent` changes, so that a reader sees what becomes of their message. */
export function Transcript({ task, turns, sent }: { task: Task; turns: Turn[]; sent: number }) {
  // While the reader is looking back, the first entry stays put. Otherwise it moves along with the end.
  const [heldAt, setHeldAt] = useState<number>();
  const following = heldAt === undefined;
  const entries = turns.reduce((total, turn) => total + 1 + turn.parts.length, 0);
  const first = Math.min(heldAt ?? entries, Math.max(0, entries - ENTRIES_AT_FIRST));

  const follow = () => setHeldAt(undefined);
  const { view, content, keepPlace } = useFollowing({
    following,
    onLeaveEnd: () => setHeldAt(first),
    onReachEnd: follow,
  });
  useLayoutEffect(follow, [sent]);
  const showEarlier = () => {
    keepPlace();
    setHeldAt(Math.max(0, first - ENTRIES_PER_CLICK));
  };

  const earlier = first > 0 && (
    <button type="button" class="earlier" onClick={showEarlier}>
      Show earlier · {count(first, 'entry', 'entries')} more
    </button>
  );
  return (
    <div class={following ? 'transcript following' : 'transcript'} ref={view}>
      <div class="column" ref={content}>
        {turns.length === 0 && <p class="empty">This task has no turns. Send a message to start one.</p>}
        {turnsFrom(turns, first).map(({ turn, from }, index) => (
          <TurnView key={turn.id} task={task} turn={turn} from={from}>
            {index === 0 && earlier}
          </TurnView>
        ))}
      </div>
      {!following && (
        <button type="button" class="to-end" aria-label="Go to the latest" onClick={follow}>
          <Icon name="send" />
        </button>
      )}
    </div>
  );
}

/** The turns that reach entry `first` or beyond, each with the first of its parts to draw. */
function turnsFrom(turns: Turn[], first: number): { turn: Turn; from: number }[] {
  let end = 0;
  return turns.flatMap((turn) => {
    const firstPart = end + 1;
    end = firstPart + turn.parts.length;
    return end > first ? [{ turn, from: Math.max(0, first - firstPart) }] : [];
  });
}
