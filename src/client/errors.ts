import { HoldfastError } from '../domain/errors.ts';

/** The API answered with an error. `code` is stable, and `message` names the cause and the remedy. */
export class ApiError extends HoldfastError {
  override readonly name = 'ApiError';
  readonly status: number;

  constructor(status: number, code: string, message: string) {
    super(code, message);
    this.status = status;
  }

  static async from(response: Response): Promise<ApiError> {
    const { status, statusText, url } = response;
    const body = (await response.json().catch(() => null)) as { error?: { code?: string; message?: string } } | null;
    const { code = 'unexpected_response', message = `${url} answered ${status} ${statusText}.` } = body?.error ?? {};
    return new ApiError(status, code, message);
  }
}

/** No answer came, so the request may or may not have been carried out. */
export class ConnectionError extends HoldfastError {
  override readonly name = 'ConnectionError';

  constructor(url: string, cause: unknown) {
    super('unreachable', `Cannot reach Holdfast at ${url}${reasonOf(cause)}. Check that it is running there.`, {
      cause,
    });
  }
}

/** Node's fetch says only "fetch failed", and keeps the reason further down. */
function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return '';
  return reasonOf(error.cause) || (error.message && ` (${error.message})`);
}

/** Whether the same request could succeed in a moment. */
export const isTransient = (error: unknown): error is ApiError | ConnectionError =>
  error instanceof ConnectionError ||
  // A task's queue empties at the pace of its turns, so the caller had better be told.
  (error instanceof ApiError && [429, 502, 503, 504].includes(error.status) && error.code !== 'queue_full');
