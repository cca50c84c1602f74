// How components read from the API and write to it.
import { useEffect, useRef, useState } from 'preact/hooks';
import { ConnectionError, isTransient } from '../client/errors.ts';
import type { Holdfast } from '../client/index.ts';
import { messageOf } from '../domain/errors.ts';
import { connect, signOutIfRefused } from './session.ts';
import { Store, useStore } from './store.ts';

const RETRY_MS = 1000;
/** A slow answer is asked for less often: a poll rests this many times as long as it took. */
const REST_FACTOR = 5;

/** How many parts of the page cannot reach the API. */
export const outages = new Store(0);

export const tabVisible = new Store(!document.hidden);
document.addEventListener('visibilitychange', () => tabVisible.set(!document.hidden));

export function useOutage(offline: boolean): void {
  useEffect(() => {
    if (!offline) return;
    outages.set(outages.value + 1);
    return () => outages.set(outages.value - 1);
  }, [offline]);
}

interface Answer<T> {
  data?: T;
  problem?: string;
  offline?: boolean;
}

interface Freshness {
  everyMs?: number | false;
  /** The query is made again when this changes. */
  version?: string | number;
}

/** Loads what `subject` names, and keeps the last answer on show while it is refreshed or the API is away. */
export function useQuery<T>(
  subject: string,
  load: (client: Holdfast, signal: AbortSignal) => Promise<T>,
  { everyMs, version }: Freshness = {},
): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T> & { subject?: string }>({});
  const paused = !useStore(tabVisible) && Boolean(everyMs);

  useEffect(() => {
    if (paused) return;
    const stop = new AbortController();
    let timer: number | undefined;
    const ask = async () => {
      const startedAt = performance.now();
      const fresh = await load(connect({ retryForMs: 0 }), stop.signal).then((data): Answer<T> => ({ data }), failure);
      if (stop.signal.aborted) return;
      setAnswer((last) => ({ subject, data: last.subject === subject ? last.data : undefined, ...fresh }));
      if (fresh.offline) timer = setTimeout(ask, RETRY_MS);
      else if (everyMs) timer = setTimeout(ask, Math.max(everyMs, REST_FACTOR * (performance.now() - startedAt)));
    };
    void ask();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [subject, version, everyMs, paused]);

  useOutage(answer.offline === true);
  return answer.subject === subject ? answer : {};
}

function failure(error: unknown): Answer<never> {
  signOutIfRefused(error);
  return { offline: isTransient(error), problem: error instanceof ConnectionError ? undefined : messageOf(error) };
}

export type Work = (client: Holdfast) => Promise<unknown>;

/** Runs one write at a time, so that a double click sends once. The client rides out a restart of the API. */
export function useAction(): { run(work: Work): Promise<void>; busy: boolean; problem?: string } {
  const [state, setState] = useState<{ busy: boolean; problem?: string }>({ busy: false });
  const running = useRef(false);
  const run = async (work: Work) => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await work(connect());
      setState({ busy: false });
    } catch (error) {
      signOutIfRefused(error);
      setState({ busy: false, problem: messageOf(error) });
    } finally {
      running.current = false;
    }
  };
  return { run, ...state };
}
