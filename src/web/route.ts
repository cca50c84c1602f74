// Everything that decides what is on the page stands in the address, so a reload shows the same thing.
import { useEffect, useState } from 'preact/hooks';

export const PANES = ['timeline', 'files', 'changes'] as const;
export type Pane = (typeof PANES)[number];

export interface Route {
  /** Absent on the dashboard. */
  task?: string;
  pane?: Pane;
  query: URLSearchParams;
}

export function dashboardHref(query: Record<string, string> = {}): string {
  return withQuery('#/', query);
}

export function taskHref(task: string, pane?: Pane, query: Record<string, string> = {}): string {
  return withQuery(`#/tasks/${task}${pane ? `/${pane}` : ''}`, query);
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  const [, task, pane, query] = /^#\/(?:tasks\/([\w-][\w.-]*)(?:\/(\w+))?)?(?:\?(.*))?$/.exec(hash) ?? [];
  return { task, pane: PANES.find((known) => known === pane), query: new URLSearchParams(query) };
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Holdfast`;
  }, [title]);
}

function withQuery(path: string, query: Record<string, string>): string {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== '')).toString();
  return search ? `${path}?${search}` : path;
}
