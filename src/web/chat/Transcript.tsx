import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Task, Turn } from '../../client/index.ts';
import { count } from '../format.ts';
import { Icon } from '../ui/Icon.tsx';
import { TurnView } from './TurnView.tsx';

/** Requests and parts are entries. Only the last are drawn, so a long task opens as fast as a short one. */
const ENTRIES_AT_FIRST = 60;
const ENTRIES_PER_CLICK = 200;
const NEAR_END_PX = 40;

export function Transcript({ task, turns }: { task: Task; turns: Turn[] }) {
  const scroller = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  // While the reader is looking back, the first entry stays put. Otherwise the view follows the end.
  const [heldAt, setHeldAt] = useState<number>();
  const following = heldAt === undefined;

  const entries = turns.reduce((total, turn) => total + 1 + turn.parts.length, 0);
  const first = Math.min(heldAt ?? Infinity, Math.max(0, entries - ENTRIES_AT_FIRST));

  const lastTop = useRef(0);
  const onScroll = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: { currentTarget: HTMLElement }) => {
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) setHeldAt(undefined);
    else if (scrollTop < lastTop.current) setHeldAt(first);
    lastTop.current = scrollTop;
  };

  useLayoutEffect(() => {
    const [view, page] = [scroller.current, content.current];
    if (!following || !view || !page) return;
    const observer = new ResizeObserver(() => {
      view.scrollTop = view.scrollHeight;
      lastTop.current = view.scrollTop;
    });
    observer.observe(view);
    observer.observe(page);
    return () => observer.disconnect();
  }, [following]);

  const distanceFromEnd = useRef<number>(undefined);
  const showEarlier = () => {
    distanceFromEnd.current = scroller.current ? scroller.current.scrollHeight - scroller.current.scrollTop : undefined;
    setHeldAt(Math.max(0, first - ENTRIES_PER_CLICK));
  };
  useLayoutEffect(() => {
    if (distanceFromEnd.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight - distanceFromEnd.current);
    distanceFromEnd.current = undefined;
  }, [heldAt]);

  const earlier = first > 0 && (
    <button type="button" class="earlier" onClick={showEarlier}>
      Show earlier · {count(first, 'entry', 'entries')} more
    </button>
  );
  return (
    <div class="transcript" ref={scroller} onScroll={onScroll}>
      <div class="column" ref={content}>
        {turns.length === 0 && <p class="empty">This task has no turns. Send a message to start one.</p>}
        {turnsFrom(turns, first).map(({ turn, from }, index) => (
          <TurnView key={turn.id} task={task} turn={turn} from={from}>
            {index === 0 && earlier}
          </TurnView>
        ))}
      </div>
      {!following && (
        <button type="button" class="to-end" aria-label="Go to the latest" onClick={() => setHeldAt(undefined)}>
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
