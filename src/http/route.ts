import type { Request, Response } from 'express';
import type { z } from 'zod';
import type { TaskAddress } from '../store/tasks.ts';
import type { Services } from './services.ts';

export interface Call<Body = unknown, Query = unknown> {
  services: Services;
  body: Body;
  query: Query;
  owner?: string;
  /** The task that the path's `:id` names. */
  task: TaskAddress;
  param(name: string): string;
  request: Request;
  response: Response;
  /** Fires when the client has gone, or the process is stopping. */
  readonly signal: AbortSignal;
}

/** The schemas both check a request and describe it. */
export interface Route<Body = unknown, Query = unknown> {
  method: 'get' | 'post' | 'put' | 'delete';
  path: string;
  summary: string;
  /** Needs no key. */
  open?: true;
  /** A JSON body's schema. */
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  status?: number;
  /** A JSON answer's schema, or the media type of another. */
  answer?: z.ZodType | string;
  /** Gives the JSON to answer with, unless it has answered by itself. */
  handle(call: Call<Body, Query>): unknown;
}

export const route = <Body, Query>(definition: Route<Body, Query>): Route => definition;
