// The typed client, for browsers and Node. Nothing here loads server code or zod.
export { HoldfastError, type Problem } from '../domain/errors.ts';
export type { StreamEvent, TaskEvent } from '../domain/events.ts';
export { fold, foldAll } from '../domain/fold.ts';
export { isActive, PHASES, type Phase } from '../domain/phases.ts';
export type { CreateTaskRequest, CustomTool, DecisionAnswer, Input, Limits, Permissions } from '../domain/requests.ts';
export type * from '../domain/views.ts';
export { ApiError, ConnectionError } from './errors.ts';
export { type EventOptions, Holdfast, type ListOptions, type PageOptions } from './holdfast.ts';
export type { ConnectionState } from './stream.ts';
export type { CallOptions, HoldfastOptions, WriteOptions } from './transport.ts';
