import type { StreamEvent } from '../domain/events.ts';
import { isActive, type Phase } from '../domain/phases.ts';
import type { CreateTaskRequest, DecisionAnswer, Input, Limits } from '../domain/requests.ts';
import type {
  FileEntry,
  HistoryTurn,
  ModelView,
  Page,
  QueuedMessage,
  Task,
  TurnsPage,
  Worker,
} from '../domain/views.ts';
import { ApiError } from './errors.ts';
import { type StreamOptions, stream } from './stream.ts';
import { type CallOptions, type HoldfastOptions, Transport, type WriteOptions } from './transport.ts';

export interface PageOptions extends CallOptions {
  limit?: number;
  /** The `next_cursor` of the page before. */
  cursor?: string;
}

export interface ListOptions extends PageOptions {
  phase?: Phase | Phase[];
  active?: boolean;
  /** Lists this task's subagents. */
  parent?: string;
  metadata?: Record<string, string>;
}

export interface EventOptions extends StreamOptions {
  /** Go on after the event with this `seq`, in place of starting with a snapshot. */
  after?: number;
}

/** Short enough for the proxies in between. */
const LONG_POLL_SECONDS = 25;

export class Holdfast {
  readonly #options: HoldfastOptions;
  readonly #http: Transport;

  constructor(options: HoldfastOptions) {
    this.#options = options;
    this.#http = new Transport(options);
  }

  /** The same connection, scoped to one owner, or to none. */
  as(owner: string | undefined): Holdfast {
    return new Holdfast({ ...this.#options, owner });
  }

  async submit(request: CreateTaskRequest, options?: WriteOptions): Promise<Task> {
    return this.#http.post('/v1/tasks', request, options);
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<Task> {
    return this.#http.json({ path: taskPath(id), signal });
  }

  /** Newest first. */
  async list({ phase, metadata = {}, signal, ...rest }: ListOptions = {}): Promise<Page<Task>> {
    const filters = Object.entries(metadata).map(([key, value]) => [`metadata.${key}`, value]);
    const query = { ...rest, phase: [phase ?? []].flat().join() || undefined, ...Object.fromEntries(filters) };
    return this.#http.json({ path: '/v1/tasks', query, signal });
  }

  /** Resolves once the task has ended or needs a decision, however long that takes. */
  async wait(id: string, { signal }: CallOptions = {}): Promise<Task> {
    while (true) {
      const task = await this.#http.json<Task>({ path: taskPath(id), query: { wait: LONG_POLL_SECONDS }, signal });
      if (!isActive(task.phase) || task.decisions.length > 0) return task;
    }
  }

  /** A snapshot, then every event once and in order, across lost connections. Ends when the task is deleted. */
  async *events(id: string, { after, ...options }: EventOptions = {}): AsyncGenerator<StreamEvent> {
    let cursor = after;
    const call = () => ({
      path: taskPath(id, 'events'),
      headers: { Accept: 'text/event-stream', ...(cursor !== undefined && { 'Last-Event-ID': `${cursor}` }) },
    });
    let existed = false;
    try {
      for await (const { data } of stream(this.#http, call, options)) {
        const event: StreamEvent = JSON.parse(data);
        existed = true;
        if ('seq' in event) cursor = event.seq;
        yield event;
        if (event.type === 'task.deleted') return;
      }
    } catch (error) {
      if (!existed || !isNotFound(error)) throw error;
      yield { type: 'task.deleted' };
    }
  }

  /** Oldest first. */
  async turns(id: string, { signal, ...query }: PageOptions = {}): Promise<TurnsPage> {
    return this.#http.json({ path: taskPath(id, 'turns'), query, signal });
  }

  /** The turns with their runs and steps, from Temporal's history. */
  async history(id: string, { signal, ...query }: PageOptions = {}): Promise<Page<HistoryTurn>> {
    return this.#http.json({ path: taskPath(id, 'history'), query, signal });
  }

  /** Starts the next turn. While one is running this is refused, unless `queue` is set. */
  async send(id: string, input: Input, { queue, ...options }: WriteOptions & { queue?: boolean } = {}): Promise<Task> {
    return this.#http.post(taskPath(id, 'messages'), { input, queue }, options);
  }

  /** Joins the running turn, or starts one. */
  async steer(id: string, input: Input, options?: WriteOptions): Promise<Task> {
    return this.#http.post(taskPath(id, 'steer'), { input }, options);
  }

  async decide(id: string, decision: string, answer: DecisionAnswer, options?: WriteOptions): Promise<Task> {
    return this.#http.post(taskPath(id, 'decisions', decision), answer, options);
  }

  /** With `turn`, only if that turn is the one running. */
  async cancel(id: string, { turn, ...options }: WriteOptions & { turn?: string } = {}): Promise<Task> {
    return this.#http.post(taskPath(id, 'cancel'), { turn }, options);
  }

  /** Goes on with a failed turn, from its last committed step. */
  async retry(id: string, { limits, ...options }: WriteOptions & { limits?: Limits } = {}): Promise<Task> {
    return this.#http.post(taskPath(id, 'retry'), { limits }, options);
  }

  /** Drops `turn` and all later ones; by default, every turn. */
  async rewind(id: string, { turn, ...options }: WriteOptions & { turn?: string } = {}): Promise<Task> {
    return this.#http.post(taskPath(id, 'rewind'), { turn }, options);
  }

  async delete(id: string, options?: CallOptions): Promise<void> {
    return this.#remove(taskPath(id), options);
  }

  /** The messages that are waiting to become turns. */
  async queue(id: string, { signal }: CallOptions = {}): Promise<Page<QueuedMessage>> {
    return this.#http.json({ path: taskPath(id, 'queue'), signal });
  }

  async withdraw(id: string, message: string, options?: CallOptions): Promise<void> {
    return this.#remove(taskPath(id, 'queue', message), options);
  }

  /** Lets a queue go on that a failure or a cancel has paused. */
  async resumeQueue(id: string, options?: WriteOptions): Promise<Task> {
    return this.#http.post(taskPath(id, 'queue', 'resume'), {}, options);
  }

  /** What the task changed in its workspace, as a patch. */
  async diff(id: string, options?: CallOptions): Promise<string> {
    return (await this.patch(id, options)).text();
  }

  /** The same byte for byte, which `git apply` needs when a file is not UTF-8. */
  async patch(id: string, { signal }: CallOptions = {}): Promise<Blob> {
    return this.#http.read({ path: taskPath(id, 'diff'), signal }, (response) => response.blob());
  }

  async image(id: string, image: string, { signal }: CallOptions = {}): Promise<Blob> {
    return this.#http.read({ path: taskPath(id, 'images', image), signal }, (response) => response.blob());
  }

  async listFiles(workspace: string, folder = '', { signal, ...query }: PageOptions = {}): Promise<Page<FileEntry>> {
    return this.#http.json({ path: filePath(workspace, folder), query, signal });
  }

  /** The body is not read yet: take `.text()` or `.blob()`, or stream `.body`. */
  async readFile(workspace: string, path: string, { signal }: CallOptions = {}): Promise<Response> {
    return this.#http.read({ path: filePath(workspace, path), signal }, async (response) => response);
  }

  /** For a large file on disk, pass Node's `fs.openAsBlob(file)`. */
  async writeFile(workspace: string, path: string, content: FileContent, { signal }: CallOptions = {}): Promise<void> {
    const headers = { 'Content-Type': 'application/octet-stream' };
    await this.#http.read({ method: 'PUT', path: filePath(workspace, path), headers, body: content, signal }, drain);
  }

  async workers({ signal }: CallOptions = {}): Promise<Page<Worker>> {
    return this.#http.json({ path: '/v1/workers', signal });
  }

  async models({ signal }: CallOptions = {}): Promise<Page<ModelView>> {
    return this.#http.json({ path: '/v1/models', signal });
  }

  #remove(path: string, { signal }: CallOptions = {}): Promise<void> {
    return this.#http.retrying(async (failures) => {
      try {
        await drain(await this.#http.once({ method: 'DELETE', path, signal }));
      } catch (error) {
        // An attempt whose answer was lost may have removed it already.
        if (failures === 0 || !isNotFound(error)) throw error;
      }
    }, signal);
  }
}

type FileContent = string | Blob | Uint8Array<ArrayBuffer>;

const isNotFound = (error: unknown): boolean => error instanceof ApiError && error.status === 404;

const drain = async (response: Response): Promise<void> => response.body?.cancel();

const taskPath = (...segments: string[]): string => `/v1/tasks/${encodePath(segments)}`;

const filePath = (workspace: string, path: string): string =>
  `/v1/workspaces/${encodePath([workspace, 'files'])}/${encodePath(path.split('/').filter((name) => name && name !== '.'))}`;

/** A URL would resolve dots and empty names away, and so name something else than the caller did. */
function encodePath(segments: string[]): string {
  const invalid = segments.find((segment) => /^\.{0,2}$/.test(segment));
  if (invalid !== undefined) throw new ApiError(400, 'invalid_request', `"${invalid}" is not a valid id or file name.`);
  return segments.map(encodeURIComponent).join('/');
}
