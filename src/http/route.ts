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

/** A JSON answer's schema, or the media type of another. An event stream's schema is that of one frame's data. */
export type Answer = z.ZodType | string | { type: string; schema: z.ZodType };

/** The schemas both check a request and describe it. */
export interface Route<Body = unknown, Query = unknown> {
  method: 'get' | 'post' | 'put' | 'delete';
  path: string;
  summary: string;
  /** Needs no key. */
  open?: true;
  /** A JSON body's schema. */
  body?: z.ZodType<Body>;
  /** The media type of a body that is taken as it comes. */
  upload?: string;
  query?: z.ZodType<Query>;
  /** What the request headers mean that only this route reads. */
  headers?: Record<string, string>;
  status?: number;
  answer?: Answer | Answer[];
  /** Other statuses that are no error, and when they are given. */
  otherwise?: Record<number, string>;
  /** Gives the JSON to answer with, unless it has answered by itself. */
  handle(call: Call<Body, Query>): unknown;
}

export const route = <Body, Query>(definition: Route<Body, Query>): Route => definition;
