// Test files share one Postgres and one Temporal. Each is started when a file first asks for it here, so that a run
// of pure unit tests starts neither.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { cleanEnv } from './scratch.ts';
import { prepareMachine, startPostgres, startTemporal } from './servers.ts';

/** Every namespace would otherwise get system workers of its own, for features that Holdfast does not use. */
const NO_SYSTEM_WORKERS = '--dynamic-config-value=worker.perNamespaceWorkerCount=0';

/** Tests make repositories, to which the developer's signing key, hooks and ignore rules must not apply. */
const PLAIN_GIT = {
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_COUNT: '1',
  GIT_CONFIG_KEY_0: 'core.excludesFile',
  GIT_CONFIG_VALUE_0: '/dev/null',
};

export default async function setup() {
  const clean = cleanEnv();
  for (const name of Object.keys(process.env)) if (!(name in clean)) delete process.env[name];
  Object.assign(process.env, PLAIN_GIT);
  await prepareMachine();
  let postgres: ReturnType<typeof startPostgres> | undefined;
  let temporal: ReturnType<typeof startTemporal> | undefined;

  async function describe(path?: string) {
    if (path === '/postgres') {
      postgres ??= startPostgres();
      return { url: (await postgres).url };
    }
    temporal ??= startTemporal({ flags: [NO_SYSTEM_WORKERS] });
    const { address, uiUrl } = await temporal;
    return { address, uiUrl };
  }

  const desk = createServer((request, response) =>
    describe(request.url).then(
      (server) => response.end(JSON.stringify(server)),
      (error) => response.writeHead(500).end(String(error)),
    ),
  );
  await once(desk.listen(0, '127.0.0.1'), 'listening');
  process.env.SHARED_TEST_SERVERS = `http://127.0.0.1:${(desk.address() as AddressInfo).port}`;

  return async () => {
    desk.close().closeAllConnections();
    await Promise.allSettled([postgres, temporal].map(async (server) => (await server)?.stop()));
  };
}
