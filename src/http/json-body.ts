import express, { type RequestHandler } from 'express';
import { Refusal } from '../domain/errors.ts';
import { nestsDeeper } from '../domain/json.ts';
import { MAX_BODY_BYTES, MAX_JSON_DEPTH } from '../domain/limits.ts';

export const readJson: RequestHandler[] = [
  // Whatever its Content-Type: `curl -d` calls JSON a form.
  express.json({ limit: MAX_BODY_BYTES, type: () => true }),
  (request, _response, next) => {
    if (!nestsDeeper(request.body, MAX_JSON_DEPTH)) return next();
    throw new Refusal(400, 'invalid_request', `The body nests more than ${MAX_JSON_DEPTH} levels deep. Flatten it.`);
  },
];
