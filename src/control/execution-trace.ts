// Reads one workflow execution's history as the runs and steps that it records.
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { type Beginning, FAILURE, type QuickTrace, type Receipt, type RunRef } from '../domain/steps.ts';
import type { HistoryStep } from '../domain/views.ts';

type HistoryEvent = temporal.api.history.v1.IHistoryEvent;
type Failure = temporal.api.failure.v1.IFailure;

/** The beginning of a run, or a step. */
export interface Trace {
  turn: string;
  run: number;
  step?: HistoryStep;
  /** The journal up to here was committed when the activity answered. */
  seq?: number;
}

export interface ExecutionTrace {
  traces: Trace[];
  startedAt: number;
  closed: boolean;
  /** The execution that it continued as. */
  next?: string;
}

const KINDS: Record<string, HistoryStep['kind']> = {
  resolveWorkspace: 'stage',
  loadConfiguration: 'stage',
  callModel: 'model',
  compactContext: 'compaction',
  runTool: 'tool',
  endTurn: 'cleanup',
};

const LOSSES: unknown[] = [FAILURE.workerLost, FAILURE.handedOver, FAILURE.stepLost];

export function traceOf(events: HistoryEvent[]): ExecutionTrace {
  const traces: Trace[] = [];
  const scheduled = new Map<number, Trace>();
  for (const event of events) {
    const trace = event.activityTaskScheduledEventAttributes
      ? scheduledStep(event)
      : localActivity(event, traces.at(-1));
    if (trace) {
      traces.push(trace);
      scheduled.set(Number(event.eventId), trace);
    }
    noteProgress(event, scheduled);
  }
  const last = events.at(-1);
  const closed = Object.keys(last ?? {}).some((key) => CLOSING_EVENT.test(key) && last?.[key as keyof HistoryEvent]);
  if (closed) for (const { step } of traces) if (step?.status === 'running') step.status = 'lost';
  const next = last?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
  return { traces, startedAt: events[0] ? Date.parse(timeOf(events[0])) : 0, closed, next };
}

const CLOSING_EVENT =
  /^workflowExecution(Completed|Failed|TimedOut|Terminated|Canceled|ContinuedAsNew)EventAttributes$/;

function scheduledStep(event: HistoryEvent): Trace | undefined {
  const { activityType, input } = event.activityTaskScheduledEventAttributes ?? {};
  const kind = KINDS[activityType?.name ?? ''];
  const ref = decode<RunRef>(input?.payloads?.[0]);
  if (!kind || !ref) return undefined;
  const key = kind === 'tool' ? decode<string>(input?.payloads?.[1]) : undefined;
  const step: HistoryStep = {
    kind,
    step: key,
    summary: summaryOf(event),
    status: 'running',
    started_at: timeOf(event),
  };
  return { turn: ref.turn, run: ref.run, step };
}

/** A quick try's record does not name its run, but it always follows a step of the same one. */
function localActivity(event: HistoryEvent, previous: Trace | undefined): Trace | undefined {
  const result = decode<Beginning | (Receipt & { trace?: QuickTrace })>(
    event.markerRecordedEventAttributes?.details?.result?.payloads?.[0],
  );
  if (!result) return undefined;
  if ('run' in result) return { turn: result.run.turn, run: result.run.run, seq: result.seq };
  if (!('trace' in result) || !result.trace || !previous) return undefined;
  const { started_at, ended_at, ...names } = result.trace;
  const times = { started_at: new Date(started_at).toISOString(), ended_at: new Date(ended_at).toISOString() };
  const kind = names.step ? 'tool' : 'stage';
  const step: HistoryStep = { kind, summary: summaryOf(event), status: 'completed', ...names, ...times };
  return { turn: previous.turn, run: previous.run, step, seq: result.seq };
}

function noteProgress(event: HistoryEvent, scheduled: Map<number, Trace>): void {
  const started = event.activityTaskStartedEventAttributes;
  const completed = event.activityTaskCompletedEventAttributes;
  const failed = event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;
  const cancelled = event.activityTaskCancelRequestedEventAttributes;
  const trace = scheduled.get(Number((started ?? completed ?? failed ?? cancelled)?.scheduledEventId));
  if (!trace?.step) return;
  const { step } = trace;
  if (started) {
    step.worker = started.identity ?? undefined;
    step.attempts = started.attempt ?? undefined;
    return;
  }
  step.ended_at = timeOf(event);
  step.status = completed ? 'completed' : failed ? statusAfter(failed.failure) : 'cancelled';
  step.failure = failed?.failure?.message ?? undefined;
  trace.seq = decode<Receipt>(completed?.result?.payloads?.[0])?.seq;
}

function statusAfter(failure: Failure | null | undefined): HistoryStep['status'] {
  const isSilence = failure?.timeoutFailureInfo && !failure.cause;
  return isSilence || LOSSES.includes(failure?.applicationFailureInfo?.type) ? 'lost' : 'failed';
}

const decode = <T>(payload: Payload | null | undefined): T | undefined =>
  payload ? defaultPayloadConverter.fromPayload<T>(payload) : undefined;

const summaryOf = (event: HistoryEvent): string => decode<string>(event.userMetadata?.summary) ?? '';

const timeOf = ({ eventTime }: HistoryEvent): string =>
  new Date(Number(eventTime?.seconds) * 1000 + (eventTime?.nanos ?? 0) / 1e6).toISOString();
