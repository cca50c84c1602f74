import type { Script } from '../../src/stack/scripted-model.ts';

export interface Setting {
  script: Script;
  /** The endpoint behind the `lookup` tool. */
  lookupUrl: string;
  /** Registers what must be done when this contender's turn is over. The last registered goes first. */
  defer(cleanUp: () => unknown): void;
}

/** A system that is up and takes tasks. */
export interface Running {
  /** Where its tools work. */
  folder: string;
  /** Resolves when the task has ended, also across a kill. */
  run(id: string, input: string): Promise<unknown>;
  /** For all tasks so far. */
  storedBytes(): Promise<number>;
  /** Readies a standby, where there can be one. The function it gives kills the worker that was there before. */
  prepareKill(): Promise<() => Promise<void>>;
}

export interface Contender {
  label: string;
  /** Whose versions are printed. */
  packages: string[];
  /** What a reader must know to compare it with the others. */
  setUp: string;
  /** On an untuned Temporal server. */
  stock?: boolean;
  /** It does not notice a crash: someone must call it again. */
  needsCaller?: boolean;
  start(setting: Setting): Promise<Running>;
}

/** The system gave a task up because of its size. */
export class Terminated extends Error {}
