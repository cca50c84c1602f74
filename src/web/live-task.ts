import { useEffect, useState } from 'preact/hooks';
import { fold, type Task, type Turn } from '../client/index.ts';
import { messageOf } from '../domain/errors.ts';
import { tabVisible, useOutage } from './requests.ts';
import { connect, signOutIfRefused } from './session.ts';
import { useStore } from './store.ts';

interface LiveTask {
  task?: Task;
  turns: Turn[];
  /** Why there is nothing to show. */
  problem?: string;
}

/** Folds the task's event stream, and draws at most once a frame however fast it runs. */
export function useLiveTask(id: string): LiveTask {
  const [live, setLive] = useState<LiveTask>({ turns: [] });
  const [offline, setOffline] = useState(false);
  // A browser allows six connections to one host, so streams in hidden tabs would starve the tab in use.
  const visible = useStore(tabVisible);

  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    let frame = 0;
    let latest: LiveTask;
    const show = (next: LiveTask) => {
      latest = next;
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        setLive(latest);
      });
    };
    follow(id, stop.signal, show, setOffline).catch((error) => {
      signOutIfRefused(error);
      setOffline(false);
      show({ turns: [], problem: messageOf(error) });
    });
    return () => {
      stop.abort();
      cancelAnimationFrame(frame);
    };
  }, [id, visible]);

  useOutage(offline);
  return live;
}

async function follow(
  id: string,
  signal: AbortSignal,
  show: (live: LiveTask) => void,
  setOffline: (offline: boolean) => void,
): Promise<void> {
  let task: Task | undefined;
  let turns: Turn[] = [];
  for await (const event of connect().events(id, { signal, onConnection: ({ connected }) => setOffline(!connected) })) {
    if (event.type === 'task.deleted') throw new Error('This task has been deleted.');
    if ('task' in event) task = event.task;
    turns = fold(turns, event);
    show({ task, turns });
  }
}
