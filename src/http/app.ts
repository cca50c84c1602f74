import express, { type Express, type Request, type RequestHandler, type Response } from 'express';
import { z } from 'zod';
import { Refusal } from '../domain/errors.ts';
import { parseRequest } from '../domain/requests.ts';
import { ownerOf, requireKey } from './auth.ts';
import { serveConsole } from './console.ts';
import { answerError } from './errors.ts';
import { readJson } from './json-body.ts';
import type { Route } from './route.ts';
import { ROUTES } from './routes/index.ts';
import type { Services } from './services.ts';

const NO_QUERY = z.strictObject({});

export function createApp(services: Services): Express {
  const app = express().disable('x-powered-by').disable('etag');
  app.use((_request, response, next) => {
    response.setHeader('X-Content-Type-Options', 'nosniff');
    next();
  });
  const authenticate = requireKey(services.apiKey);
  for (const route of ROUTES) {
    const checks = [...(route.open ? [] : [authenticate]), ...(route.body ? readJson : [])];
    app[route.method](route.path, ...checks, handlerFor(route, services));
  }
  app.use('/v1', authenticate);
  app.use(serveConsole(services.webDir));
  app.use(({ method, path }) => {
    throw new Refusal(404, 'route_not_found', `There is no ${method} ${path}. GET /openapi.json lists the routes.`);
  });
  app.use(answerError(services.log));
  return app;
}

function handlerFor(route: Route, services: Services): RequestHandler {
  return async (request, response) => {
    if (request.path.includes('%00')) throw new Refusal(400, 'invalid_request', 'The path must not hold a NUL.');
    const owner = ownerOf(request);
    const param = (name: string) => [request.params[name] ?? ''].flat().join('/');
    let signal: AbortSignal | undefined;
    const answer = await route.handle({
      services,
      body: route.body && parseRequest(route.body, request.body ?? {}),
      query: route.open ? {} : parseRequest(route.query ?? NO_QUERY, request.query),
      owner,
      task: { id: param('id'), owner },
      param,
      request,
      response,
      get signal() {
        signal ??= whenOver(request, response, services.stopping);
        return signal;
      },
    });
    if (response.headersSent) return;
    response.status(route.status ?? 200);
    if (answer === undefined) response.end();
    else response.json(answer);
  };
}

function whenOver(request: Request, response: Response, stopping: AbortSignal): AbortSignal {
  const over = new AbortController();
  const end = () => {
    stopping.removeEventListener('abort', end);
    over.abort();
  };
  stopping.addEventListener('abort', end);
  response.once('close', end);
  if (stopping.aborted || request.socket.destroyed) end();
  return over.signal;
}
