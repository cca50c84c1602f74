import type { ErrorRequestHandler } from 'express';
import { Refusal, WorkspaceUnavailable } from '../domain/errors.ts';
import { MAX_BODY_BYTES } from '../domain/limits.ts';
import type { Logger } from '../domain/logger.ts';
import { isOutage } from '../store/database.ts';

export function answerError(log: Logger): ErrorRequestHandler {
  return (error: unknown, request, response, _next) => {
    const refusal = refusalFor(error);
    if (!refusal && !request.socket.destroyed)
      log.error({ method: request.method, path: request.path, err: error }, 'a request failed');
    // Cutting the connection is the only way left to say that the answer is incomplete.
    if (response.headersSent) return void response.destroy();
    const { status, problem } =
      refusal ?? new Refusal(500, 'internal_error', "Something went wrong. The API's log has the cause.");
    if (status === 503) response.setHeader('Retry-After', '1');
    response.status(status).type('json').json({ error: problem });
  };
}

function refusalFor(error: unknown): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (error instanceof WorkspaceUnavailable) return new Refusal(503, error.code, error.message);
  if (error instanceof Error && 'status' in error && Number(error.status) < 500)
    return fromExpress(error, Number(error.status));
  if (isOutage(error))
    return new Refusal(503, 'database_unavailable', 'Postgres is not answering. Try again in a moment.');
  return undefined;
}

function fromExpress(error: Error, status: number): Refusal {
  if (status === 413) {
    return new Refusal(
      413,
      'body_too_large',
      `The body is larger than ${MAX_BODY_BYTES} bytes. Upload large content to the workspace as a file.`,
    );
  }
  if (error instanceof SyntaxError)
    return new Refusal(400, 'invalid_json', `The body is not valid JSON: ${error.message}`);
  return new Refusal(status, 'invalid_request', error.message);
}
