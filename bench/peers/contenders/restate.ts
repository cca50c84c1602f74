import { until } from '../../../test/support/wait.ts';
import type { Contender, Setting } from '../contender.ts';
import { freePort, inPackage, post, scratch, startApp, startProcess } from './app.ts';

// The package's own command is a wrapper, which would leave the server running when it is killed.
const SERVER = inPackage(
  `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
);

async function startServer(setting: Setting) {
  const address = async () => `127.0.0.1:${await freePort(setting)}`;
  const [node, ingress, admin] = [await address(), await address(), await address()];
  const env = {
    RESTATE_LISTEN_MODE: 'tcp',
    RESTATE_BIND_IP: '127.0.0.1',
    RESTATE_ADVERTISED_HOST: '127.0.0.1',
    RESTATE_BIND_ADDRESS: node,
    RESTATE_INGRESS__BIND_ADDRESS: ingress,
    RESTATE_ADMIN__BIND_ADDRESS: admin,
    RESTATE_DISABLE_TELEMETRY: 'true',
    RESTATE_LOG_FILTER: 'warn,restate_server=info',
  };
  await startProcess(setting, 'restate-server', [SERVER], scratch(setting), env, /Starting Restate/);
  return { ingress: `http://${ingress}`, admin: `http://${admin}` };
}

export const restate: Contender = {
  label: 'Restate',
  packages: ['@restatedev/restate-server', '@restatedev/restate-sdk', '@restatedev/vercel-ai-middleware', 'ai'],
  setUp:
    'generateText with its AI SDK middleware and tools in ctx.run, not streamed, on a single server with default ' +
    'settings. A standby takes over the port. Recovery waits for the first retry, by default 500 ms, which can be shortened.',
  async start(setting) {
    const { ingress, admin } = await startServer(setting);
    const app = await startApp(setting, 'restate', { RESTATE_LOGGING: 'WARN' });
    async function storedBytes() {
      const query = 'select coalesce(sum(raw_length), 0) as bytes from sys_journal';
      return Number(JSON.parse(await post(`${admin}/query`, { query })).rows[0].bytes);
    }
    await until(() => post(`${admin}/deployments`, { uri: app.url }), 'Restate to register the service');
    await until(async () => (await storedBytes()) === 0, "Restate's partitions");
    return { ...app, storedBytes, run: (_, input) => post(`${ingress}/agent/run`, { input }) };
  },
};
