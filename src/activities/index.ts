import type { Run, Stage } from '../domain/steps.ts';
import { acceptSignal } from './accept-signal.ts';
import { beginRun } from './begin-run.ts';
import { callModel, compactContext } from './call-model.ts';
import { endTurn } from './end-turn.ts';
import { runTool, tryTool } from './run-tool.ts';
import type { Services } from './services.ts';
import { loadConfiguration, resolveWorkspace, tryStage } from './stages.ts';
import type { StepRunner } from './step-runner.ts';

export type Activities = ReturnType<typeof createActivities>;

const END = { next: 'end' } as const;

export function createActivities(services: Services, steps: StepRunner) {
  return {
    beginRun: beginRun.bind(null, services),
    tryStage: (run: Run, name: Stage) => steps.run(run, END, (step) => tryStage(step, name)),
    resolveWorkspace: (run: Run, lastTry: boolean) => steps.run(run, END, (step) => resolveWorkspace(step, lastTry)),
    loadConfiguration: (run: Run, lastTry: boolean) => steps.run(run, END, (step) => loadConfiguration(step, lastTry)),
    callModel: (run: Run) => steps.run(run, END, callModel),
    compactContext: (run: Run) => steps.run(run, END, compactContext),
    tryTool: tryTool.bind(null, steps),
    runTool: runTool.bind(null, steps),
    endTurn: endTurn.bind(null, services),
    acceptSignal: acceptSignal.bind(null, services),
  };
}
