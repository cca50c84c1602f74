import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Task } from '../../domain/views.ts';
import { ago, duration, moment } from '../format.ts';

/** Draws the component again every so often, or never. */
function useTicks(everyMs: number | false): void {
  const [, setTicks] = useState(0);
  useEffect(() => {
    if (!everyMs) return;
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
}

/** The server's figure, counted on from when it arrived for as long as the task is at work. */
export function Elapsed({ task }: { task: Task }) {
  const arrivedAt = useMemo(() => performance.now(), [task]);
  const running = task.phase === 'RUNNING';
  useTicks(running && 1000);
  return <>{duration(task.elapsed_ms + (running ? performance.now() - arrivedAt : 0))}</>;
}

export function Ago({ time }: { time: string }) {
  useTicks(30_000);
  return (
    <time dateTime={time} title={moment(time)}>
      {ago(time)}
    </time>
  );
}

export function Countdown({ to }: { to: string }) {
  useTicks(1000);
  const leftMs = Date.parse(to) - Date.now();
  return (
    <time dateTime={to} title={moment(to)}>
      {leftMs > 0 ? `in ${duration(leftMs + 999)}` : 'now'}
    </time>
  );
}
