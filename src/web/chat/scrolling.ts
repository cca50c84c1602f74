import { useLayoutEffect, useRef } from 'preact/hooks';

const NEAR_END_PX = 40;

interface Reader {
  following: boolean;
  onLeaveEnd(): void;
  onReachEnd(): void;
}

/** Keeps a scrolling `view` at the end of its growing `content`, for as long as the reader stays there. */
export function useFollowing(reader: Reader) {
  const view = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const latest = useRef(reader);
  latest.current = reader;

  useLayoutEffect(() => {
    const [scroller, page] = [view.current, content.current];
    if (!scroller || !page) return;
    let lastTop = 0;
    const notePlace = () => {
      if (scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX) latest.current.onReachEnd();
      else if (scroller.scrollTop < lastTop) latest.current.onLeaveEnd();
      lastTop = scroller.scrollTop;
    };
    const resizes = new ResizeObserver(() => {
      if (latest.current.following) scroller.scrollTop = scroller.scrollHeight;
      notePlace();
    });
    resizes.observe(scroller);
    resizes.observe(page);
    scroller.addEventListener('scroll', notePlace);
    // What the reader unfolds must stay under their eyes.
    page.addEventListener('click', ({ target }) => {
      if (target instanceof Element && target.closest('summary, .more, .image')) latest.current.onLeaveEnd();
    });
    return () => resizes.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (reader.following) view.current?.scrollTo(0, view.current.scrollHeight);
  }, [reader.following]);

  const keptDistance = useRef<number>(undefined);
  useLayoutEffect(() => {
    if (keptDistance.current) view.current?.scrollTo(0, view.current.scrollHeight - keptDistance.current);
    keptDistance.current = undefined;
  });
  /** Call this before adding to the top. */
  const keepPlace = () => {
    if (view.current) keptDistance.current = view.current.scrollHeight - view.current.scrollTop;
  };

  return { view, content, keepPlace };
}
