// Stands between one worker and Postgres, and knows the journal's `append` statement by its name on the wire.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

export interface Commit {
  /** The types of its events. A `run.started` that follows a loss is called `recovery`. */
  events: string[];
  /** The step, or else the turn. Every attempt at a commit has the same. */
  subject: string;
}

/** Each hook holds the connection up until it resolves. True swallows the message: the worker has been killed. */
export interface CommitHooks {
  /** Postgres has not seen the statement. */
  before(commit: Commit): Promise<boolean>;
  /** Postgres has committed, and the worker has not heard. */
  after(commit: Commit): Promise<boolean>;
}

/** In a Bind message, the unnamed portal and then the statement. */
const BIND_APPEND = '\0append\0';
const READY_OUTSIDE_TRANSACTION = 'Z\0\0\0\x05I';
const NOTHING_COMMITTED = /SELECT 0\0|ROLLBACK\0/;

/** The events are JSON inside an array literal, so their quotes are escaped. */
function commitIn(message: string): Commit {
  const valuesOf = (field: string) =>
    [...message.matchAll(new RegExp(String.raw`\\"${field}\\":\\"([\w.-]+)`, 'g'))].map(([, value]) => value);
  const types = valuesOf('type').filter((type) => type.includes('.'));
  const isRecovery = types.includes('run.started') && valuesOf('reason').length > 0;
  // A subagent's turn gets a new id in each attempt to start it.
  const subject = valuesOf('step')[0] ?? (types.includes('turn.started') ? '' : valuesOf('turn')[0]);
  return { events: isRecovery ? ['recovery'] : types, subject };
}

async function relay(from: Socket, to: Socket, swallows: (message: string) => Promise<boolean>) {
  for await (const chunk of from) {
    if (await swallows(chunk.toString('latin1'))) return;
    to.write(chunk);
  }
}

export async function startCommitProxy(databaseUrl: string, hooks: CommitHooks) {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };

  const server = createServer({ noDelay: true }, (worker) => {
    const postgres = connect(target);
    let underWay: Commit | undefined;
    const hangUp = () => [worker, postgres].map((socket) => socket.destroy());

    relay(worker, postgres, async (message) => {
      if (!message.includes(BIND_APPEND)) return false;
      underWay = commitIn(message);
      return hooks.before(underWay);
    }).then(hangUp, hangUp);

    relay(postgres, worker, async (message) => {
      const commit = underWay;
      if (!commit || !message.endsWith(READY_OUTSIDE_TRANSACTION)) return false;
      underWay = undefined;
      return !NOTHING_COMMITTED.test(message) && hooks.after(commit);
    }).then(hangUp, hangUp);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.port = String((server.address() as AddressInfo).port);
  return { databaseUrl: url.href, close: () => server.close() };
}
