import { isActive, type Phase, type Task } from '../../client/index.ts';
import { headline } from '../../domain/content.ts';
import { tokensOf } from '../../domain/usage.ts';
import { duration, paint, plural } from './text.ts';

const PHASE_COLOURS = {
  IDLE: 'dim',
  QUEUED: 'cyan',
  RUNNING: 'cyan',
  RESUMING: 'magenta',
  WAITING_USER: 'yellow',
  WAITING_APPROVAL: 'yellow',
  CANCELLING: 'dim',
  COMPLETED: 'green',
  FAILED: 'red',
  CANCELLED: 'dim',
} as const satisfies Record<Phase, string>;

const cost = ({ usage }: Task): string =>
  usage.cost_usd === undefined ? '' : `$${usage.cost_usd.toFixed(usage.cost_usd < 1 ? 4 : 2)}`;

/** One line: the phase, and what the task has taken so far. */
export function statusLine(task: Task): string {
  const tokens = tokensOf(task.usage);
  const facts = [
    duration(task.elapsed_ms),
    tokens > 0 && plural(tokens, 'token'),
    cost(task),
    task.recoveries > 0 && `recovered ${plural(task.recoveries, 'time')}`,
    task.queued > 0 && `${task.queued} queued`,
    task.id,
  ];
  return `${paint(PHASE_COLOURS[task.phase], task.phase)} ${paint('dim', `· ${facts.filter(Boolean).join(' · ')}`)}`;
}

export function taskTable(tasks: Task[]): string {
  const header = ['ID', 'PHASE', 'UPDATED', 'TOOK', 'COST'];
  const cellsOf = (task: Task) => [task.id, task.phase, ago(task), duration(task.elapsed_ms), cost(task) || '-'];
  const widths = header.map((name, i) => Math.max(name.length, ...tasks.map((task) => cellsOf(task)[i]?.length ?? 0)));
  const pad = (cells: string[]) => cells.map((cell, i) => cell.padEnd(widths[i] ?? 0));
  const room = Math.max(16, (process.stdout.columns || 200) - pad(header).join('  ').length - 3);
  const rows = tasks.map((task) => {
    const [id, phase = '', ...rest] = pad(cellsOf(task));
    const title = headline(task.title, room);
    const shown = isActive(task.phase) ? paint('bold', title) : title;
    return [id, paint(PHASE_COLOURS[task.phase], phase), ...rest, shown].join('  ');
  });
  return [paint('dim', [...pad(header), 'REQUEST'].join('  ')), ...rows].join('\n');
}

function ago({ last_activity_at }: Task): string {
  const ms = Date.now() - Date.parse(last_activity_at);
  return ms < 10_000 ? 'just now' : `${duration(ms).split(' ')[0]} ago`;
}
