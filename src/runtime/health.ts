import { once } from 'node:events';
import { createServer } from 'node:http';
import { HoldfastError, messageOf } from '../domain/errors.ts';

/** A worker's /healthz and /readyz, answering as the API's do. `checkReady` rejects with what is wrong. */
export async function serveHealth(host: string, port: number, checkReady: () => Promise<unknown>): Promise<void> {
  const server = createServer(async ({ url = '' }, response) => {
    const answer = (status: number, body: object) =>
      response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
    const [path] = url.split('?');
    if (path !== '/healthz' && path !== '/readyz') {
      return answer(404, { error: { code: 'route_not_found', message: 'A worker serves /healthz and /readyz.' } });
    }
    try {
      if (path === '/readyz') await checkReady();
      return answer(200, { status: 'ok' });
    } catch (error) {
      return answer(503, { error: { code: 'not_ready', message: messageOf(error) } });
    }
  });
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new HoldfastError('bad_setting', `HOLDFAST_WORKER_PORT cannot be used: ${messageOf(error)}`);
  });
}
