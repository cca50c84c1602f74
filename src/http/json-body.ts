import express, { type RequestHandler } from 'express';
import { checkDepth } from '../domain/json.ts';
import { MAX_BODY_BYTES } from '../domain/limits.ts';

export const readJson: RequestHandler[] = [
  // Whatever its Content-Type: `curl -d` calls JSON a form.
  express.json({ limit: MAX_BODY_BYTES, type: () => true }),
  (request, _response, next) => {
    checkDepth(request.body);
    next();
  },
];
