/** What a failed turn, a failed attempt or a refused request tells its user. */
export interface Problem {
  code: string;
  /** Names the cause and the remedy. */
  message: string;
}

/** An error meant for the user's eyes, as opposed to a bug or an outage. */
export class HoldfastError extends Error implements Problem {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }

  get problem(): Problem {
    return { code: this.code, message: this.message };
  }
}

/** A request that is turned down with nothing stored. */
export class Refusal extends HoldfastError {
  readonly status: number;

  constructor(status: number, code: string, message: string) {
    super(code, message);
    this.status = status;
  }
}

/** The workspace's folder existed once and cannot be reached now. */
export class WorkspaceUnavailable extends HoldfastError {
  constructor(message: string) {
    super('workspace_unavailable', message);
  }
}

export const taskNotFound = (id: string): Refusal =>
  new Refusal(404, 'task_not_found', `There is no task "${id}". GET /v1/tasks lists the tasks that exist.`);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The system's name for a failure, such as ENOENT. */
export const codeOf = (error: unknown): string | undefined => (error as { code?: string } | undefined)?.code;
