import { createServer } from 'node:http';
import type { Server } from 'node:net';
import { json } from 'node:stream/consumers';

const RETRY_MS = 5;

/** A standby takes the port as soon as it is free, which stands in for a load balancer and costs no hop. */
export function listen(server: Server): void {
  const takePort = () => server.listen(Number(process.env.PORT), '127.0.0.1');
  server.on('error', () => setTimeout(takePort, RETRY_MS));
  takePort();
  setImmediate(() => process.send('ready'));
}

/** For the peers that are libraries. A POST is answered when its task has ended. */
export function serveTasks(run: (id: string, input: string) => Promise<unknown>): void {
  listen(
    createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
      const { id, input } = await json(request);
      await run(id, input).then(
        () => response.end(),
        (error) => response.writeHead(500).end(String(error)),
      );
    }),
  );
}
