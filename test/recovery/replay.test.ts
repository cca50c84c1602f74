// A worker of a newer build takes over a task by replaying its history. If a change breaks that, guard it with `patched()`.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import proto from '@temporalio/proto';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { assets } from '../../src/runtime/assets.ts';

const FOLDER = join(import.meta.dirname, 'histories');
Runtime.install({ logger: new DefaultLogger('ERROR', () => {}) });

const recorded = () =>
  readdirSync(FOLDER, { recursive: true })
    .filter((file) => file.endsWith('.gz'))
    .map((file) => ({
      workflowId: basename(file).split('.')[0],
      history: proto.temporal.api.history.v1.History.decode(gunzipSync(readFileSync(join(FOLDER, file)))),
    }));

async function failuresIn(histories) {
  const failures = [];
  const options = { workflowBundle: { codePath: assets.workflowBundle } };
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories)) {
    if (error) failures.push(`${workflowId}: ${error.message}`);
  }
  return failures;
}

test('this build replays every recorded history', async () => {
  expect(await failuresIn(recorded())).toEqual([]);
});

test('the histories hold every kind of command that the workflow gives', () => {
  const all = JSON.stringify(recorded());
  const activities = ['resolveWorkspace', 'loadConfiguration', 'callModel', 'compactContext', 'runTool', 'endTurn'];
  const events = ['MARKER_RECORDED', 'TIMER_FIRED', 'TIMER_CANCELED', 'CHILD_WORKFLOW_EXECUTION_STARTED'];
  const endings = ['CONTINUED_AS_NEW', 'EXECUTION_CANCELED', 'ACTIVITY_TASK_FAILED', 'ACTIVITY_TASK_CANCEL_REQUESTED'];
  expect([...activities, ...events, ...endings].filter((name) => !all.includes(name))).toEqual([]);
});

test('a history that this build would not have made is refused', async () => {
  const [altered] = recorded();
  const scheduled = altered.history.events.find((event) => event.activityTaskScheduledEventAttributes);
  scheduled.activityTaskScheduledEventAttributes.activityType.name = 'somethingElse';
  expect(await failuresIn([altered])).toEqual([expect.stringMatching(/nondetermin/i)]);
});
