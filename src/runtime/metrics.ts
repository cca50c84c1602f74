// Workers count what they commit, and add their counts to totals in Postgres, off the path of any step.
// Any API process can then answer for all of them, the dead included.
import { AggregatorRegistry, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { JournalEvent } from '../domain/events.ts';
import type { Sample, Tally } from '../domain/metrics.ts';
import { PHASES } from '../domain/phases.ts';
import type { TaskRecord } from '../domain/task-record.ts';

/** A step that another worker finishes is never seen to end here. */
const MAX_TIMED_STEPS = 10_000;

function instruments() {
  const registry = new Registry();
  const named = (name: string, help: string) => ({ name: `holdfast_${name}`, help, registers: [registry] });
  return {
    registry,
    turns: new Counter({ ...named('turns_total', 'Turns that ended.'), labelNames: ['outcome'] }),
    recoveries: new Counter(named('recoveries_total', 'Runs that took over from one that was cut short.')),
    recovery: new Histogram({
      ...named('recovery_seconds', "From a run's last sign of life to the next run being ready."),
      buckets: [0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 120, 600],
    }),
    tokens: new Counter({ ...named('tokens_total', 'Tokens used.'), labelNames: ['model', 'direction'] }),
    cost: new Counter({ ...named('cost_usd_total', 'Spent, where the cost is known.'), labelNames: ['model'] }),
    modelErrors: new Counter({ ...named('model_errors_total', 'Failed model calls.'), labelNames: ['model', 'code'] }),
    steps: new Histogram({
      ...named('step_seconds', 'From the start of a model call or a tool call to its commit.'),
      labelNames: ['kind'],
      buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800],
    }),
  };
}

export class WorkerMetrics {
  readonly #meters = instruments();
  readonly #startedAt = new Map<string, number>();
  readonly #add: (samples: Sample[]) => Promise<void>;
  #saved = new Map<string, number>();
  #unsaved = true;
  #saving: Promise<unknown> = Promise.resolve();

  constructor(add: (samples: Sample[]) => Promise<void>) {
    this.#add = add;
  }

  record(task: TaskRecord, events: JournalEvent[]): void {
    const { turns, recoveries, recovery, tokens, cost, modelErrors } = this.#meters;
    const { model } = task.settings;
    this.#unsaved = true;
    for (const event of events) {
      const downSince = event.type === 'run.ready' && task.state.turn?.run?.down_since;
      if (downSince) recovery.observe(Math.max(0, Date.parse(event.at) - Date.parse(downSince)) / 1000);
      if (event.type === 'run.started' && event.recovery) recoveries.inc();
      if (event.type === 'turn.ended') turns.inc({ outcome: event.outcome.phase });
      if (event.type === 'model.failed') modelErrors.inc({ model, code: event.error.code });
      // What a subagent spends is counted in its own task.
      if ('usage' in event && event.usage && event.type !== 'subagent.spent') {
        tokens.inc({ model, direction: 'input' }, Math.max(0, event.usage.input_tokens));
        tokens.inc({ model, direction: 'output' }, Math.max(0, event.usage.output_tokens));
        if (event.usage.cost_usd) cost.inc({ model }, Math.max(0, event.usage.cost_usd));
      }
      this.#time(event);
    }
  }

  /** Adds what was counted since the last save that succeeded. */
  save(): Promise<void> {
    const saved = this.#saving.then(() => this.#save());
    this.#saving = saved.catch(() => {
      this.#unsaved = true;
    });
    return saved;
  }

  async #save(): Promise<void> {
    if (!this.#unsaved) return;
    this.#unsaved = false;
    const samples = (await this.#meters.registry.getMetricsAsJSON()).flatMap(({ name, values }) =>
      values.map(({ value, ...series }) => ({ series: JSON.stringify({ name, ...series }), value })),
    );
    const news = samples
      .filter(({ series, value }) => value !== this.#saved.get(series))
      .map(({ series, value }) => ({ series, value: value - (this.#saved.get(series) ?? 0) }));
    if (news.length > 0) await this.#add(news);
    this.#saved = new Map(samples.map(({ series, value }) => [series, value]));
  }

  #time(event: JournalEvent): void {
    const started = this.#startedAt;
    if (event.type === 'model.started' || (event.type === 'tool.started' && !event.subagent)) {
      started.set(event.step, Date.parse(event.at));
      const [oldest = ''] = started.keys();
      if (started.size > MAX_TIMED_STEPS) started.delete(oldest);
    } else if (event.type === 'model.completed' || event.type === 'model.failed' || event.type === 'tool.completed') {
      const since = started.get(event.step);
      const kind = event.type === 'tool.completed' ? 'tool' : 'model';
      if (since) this.#meters.steps.observe({ kind }, (Date.parse(event.at) - since) / 1000);
      started.delete(event.step);
    }
  }
}

interface Series {
  name: string;
  labels: { le?: number | '+Inf' };
}

/** Prometheus wants a histogram's series together, with the buckets in rising order. */
function byLabelsThenBucket(a: Series, b: Series): number {
  const group = ({ labels }: Series) => JSON.stringify({ ...labels, le: undefined });
  const bound = ({ labels: { le } }: Series) => (le === '+Inf' ? Number.MAX_VALUE : (le ?? Number.POSITIVE_INFINITY));
  return group(a).localeCompare(group(b)) || bound(a) - bound(b);
}

/** In Prometheus's text format. */
export async function renderMetrics({ totals, tasks, workers }: Tally): Promise<string> {
  const stored = totals.map(({ series, value }) => ({ ...(JSON.parse(series) as Series), value }));
  stored.sort(byLabelsThenBucket);
  const counted = (await instruments().registry.getMetricsAsJSON()).map((metric) => {
    const values = stored.filter(({ name }) => name === metric.name);
    return values.length > 0 ? { ...metric, values } : metric;
  });
  const registry = AggregatorRegistry.aggregate([counted]);
  const registers = [registry];
  const byPhase = new Gauge({ name: 'holdfast_tasks', help: 'Tasks by phase.', labelNames: ['phase'], registers });
  for (const phase of PHASES) byPhase.set({ phase }, tasks[phase] ?? 0);
  new Gauge({ name: 'holdfast_workers', help: 'Live workers.', registers }).set(workers);
  return registry.metrics();
}
