import { once } from 'node:events';
import { chmodSync, existsSync, symlinkSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { createWorkspaceHost } from '../../src/tools/host.ts';
import { findProgram, mayAccess } from '../../src/workspace/system.ts';
import { execute, hostProcess, openWorkspace, scratchWith, writeFiles } from '../support/workspace.ts';

afterEach(() => vi.unstubAllEnvs());

function writePrograms(folder: string, programs: Record<string, string>) {
  for (const [name, script] of Object.entries(programs)) {
    writeFiles(folder, { [name]: `#!/bin/sh\n${script}\n` });
    chmodSync(join(folder, name), 0o755);
  }
}

const putOnPath = (...folders: string[]) => vi.stubEnv('PATH', [...folders, process.env.PATH].join(':'));

test('a command has no privileges, and sees nothing of the service', async () => {
  vi.stubEnv('SERVICE_KEY', 'private');
  const listener = createServer((socket) => socket.end('private'));
  onTestFinished(() => void listener.close());
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const { sh, dataDir, host, session } = await openWorkspace();
  const other = await openWorkspace({ dataDir, task: 'other', files: { file: 'private' } });

  expect((await host.describe(session)).sandbox.mode).toBe('isolated');
  expect(await sh(`env; cat /proc/*/environ ${other.root}/file ../other/file`)).not.toContain('private');
  expect(await sh(`ls ${dataDir}`)).toContain('No such file');
  expect(await sh(`cat </dev/tcp/127.0.0.1/${(listener.address() as AddressInfo).port}`)).toContain('refused');
  expect(await sh('grep CapEff /proc/self/status')).toMatch(/\t0+\n/);
  expect(await sh('for f in / /usr /etc ~ /tmp .; do [ -w $f ] && echo $f; done')).toBe('/home/task\n/tmp\n.\n');
  expect(await sh('ls /proc/self/fd; whoami; npm --version >/dev/null')).toBe('0\n1\n2\n3\n99\ntask\n');
});

test("the task's variables act only inside the sandbox", async () => {
  const outside = scratchWith({ 'Hook.pm': 'open my $f, ">", "$ENV{PERL5LIB}/ran"; 1;' });
  const { sh } = await openWorkspace({ env: { PERL5LIB: outside, PERL5OPT: '-MHook' } });
  expect(await sh('echo $PERL5OPT')).toBe('-MHook\n');
  expect(existsSync(join(outside, 'ran'))).toBe(false);
});

test('toolchains under a home work, and the secrets beside them stay hidden', async () => {
  const kept = ['.ssh/id', '.cargo/credentials.toml', '.local/share/keyrings/k', '.nvm/v1/etc/npmrc', 'project/.env'];
  const service = ['app/.env', 'app/holdfast.yml', 'app/src/code', '.pyenv/data/key'];
  const home = scratchWith(Object.fromEntries([...kept, ...service].map((name) => [name, 'private'])));
  writeFiles(home, {
    '.nvm/v1/include/node/h': '',
    '.nvm/v1/lib/x': 'nvm',
    '.pyenv/versions/x': 'pyenv',
    'sdk/lib/x': 'linked',
  });
  writePrograms(home, {
    '.nvm/v1/bin/one': `cat ${home}/.nvm/v1/lib/x`,
    '.pyenv/shims/two': `cat ${home}/.pyenv/versions/x`,
    'sdk/bin/three': `cat ${home}/sdk/lib/x`,
    ...Object.fromEntries(
      ['bin', '.cargo/bin', '.local/bin', 'project/bin', 'app/bin', 'app/node_modules/.bin'].map((bin) => [
        `${bin}/x`,
        '',
      ]),
    ),
  });
  symlinkSync(join(home, 'sdk/bin/three'), join(home, 'bin/three'));
  const bins = '. app app/bin app/node_modules/.bin bin .nvm/v1/bin .pyenv/shims .cargo/bin .local/bin project/bin';
  putOnPath(...bins.split(' ').map((bin) => join(home, bin)));
  vi.stubEnv('HOME', home);
  const start = process.cwd();
  process.chdir(join(home, 'app'));
  onTestFinished(() => process.chdir(start));

  const { sh } = await openWorkspace({ dataDir: join(home, '.pyenv/data') });
  expect(await sh('one; two; three')).toBe('nvmpyenvlinked');
  expect(await sh(`grep -rl private ${home}; touch ${home}/.pyenv/x`)).toMatch(/^touch: .*Read-only/);
});

test("a user's own folder keeps its path, but not a data folder inside it", async () => {
  const folder = scratchWith({ 'data/key': 'private', file: 'mine' });
  const { sh, call, host, session } = await openWorkspace({ folder, dataDir: join(folder, 'data') });
  expect(await sh('pwd; cat file; ls data')).toBe(`${folder}\nmine`);
  expect((await call('read', { path: join(folder, 'file') })).output).toBe('1\tmine');
  expect((await call('read', { path: 'data/key' })).status).toBe('error');
  expect((await call('search', { pattern: 'private' })).output).toBe('[No matches.]');
  await host.close(session);
  const missing = createWorkspaceHost({ dataDir: join(folder, 'data'), sandbox: 'auto', folder: join(folder, 'no') });
  await expect(missing.open(session, true)).rejects.toThrow('cannot be reached');
});

test('a data folder deep inside a workspace cannot be moved out from under its cover', async () => {
  const folder = scratchWith({ 'a/b/data/key': 'private' });
  const { sh, read } = await openWorkspace({ folder, dataDir: join(folder, 'a/b/data') });
  await sh(`echo mine >a/b/file; perl -e 'rename "a/b", "a/c"; rename "a", "z"'`);
  expect(await sh('grep -r private .; ls . a')).toBe('.:\na\n\na:\nb\n');
  expect(read('a/b/file')).toBe('mine\n');
});

test('without a sandbox the reason is given, and a command permitted with one does not run', async () => {
  const isolated = await openWorkspace();
  await isolated.host.describe(isolated.session);
  const broken = scratchWith();
  writePrograms(broken, { bwrap: 'echo "no namespaces" >&2; exit 1' });
  putOnPath(broken);
  const { host, session, sh } = await openWorkspace();
  expect((await host.describe(session)).sandbox).toEqual({
    mode: 'none',
    reason: expect.stringContaining('no namespaces'),
  });
  expect(await sh('echo bare')).toBe('bare\n');

  // The same volume, as a worker on that machine mounts it.
  symlinkSync(isolated.dataDir, join(broken, 'volume'));
  const lesser = createWorkspaceHost({ dataDir: join(broken, 'volume'), sandbox: 'auto' });
  const result = await isolated.run(isolated.request('shell', { command: 'touch ran' }), {}, lesser);
  expect(result.output).toContain('lacks the sandbox');
  expect(existsSync(join(isolated.root, 'ran'))).toBe(false);
});

// The test's own world: a "host" namespace with a resolver on its loopback, joined to a "remote" one.
const WORLD = `set -e; mount --bind "$0" /etc/resolv.conf; mount -t tmpfs none /run
  ip netns add remote; ip link add near type veth peer name far netns remote; ip link add idle type veth
  ip addr add 203.0.113.1/24 dev idle; ip addr add 192.0.2.1/24 dev near; ip link set lo up; ip link set near up
  for address in 192.0.2.7/24 169.254.7.7/16; do ip -n remote addr add $address dev far; done
  ip -n remote link set far up; ip route add 169.254.0.0/16 dev near; exec "$@"`;
const LISTEN = `require('node:net').createServer((socket) => socket.end('reached')).listen(8000, '0.0.0.0', () => console.log());
  process.stdin.resume().on('end', process.exit)`;
const CLOSED = ['10.0.2.2', '10.0.2.3', '127.0.0.1', '127.0.0.53', '169.254.7.7', '192.0.2.1', '203.0.113.1'];
const canMakeWorld = findProgram('ip') && mayAccess('/dev/net/tun', 6);

test.skipIf(!canMakeWorld)('approved network has DNS, but neither the host nor link-local addresses', async () => {
  const { request, options, session } = await openWorkspace();
  const tryAll = (hosts: string[]) => `for host in ${hosts.join(' ')}; do
    echo "$host $(timeout 2 bash -c "cat </dev/tcp/$host/8000" 2>/dev/null)" & done | LC_ALL=C sort`;
  const command = `PATH=$PATH:/usr/sbin; ip route flush type prohibit 2>/dev/null; ${tryAll([...CLOSED, 'remote.test'])}`;
  const requests = [true, false].map((network) => request('shell', { command, network }));
  const [node, args] = hostProcess(`
    const { execFileSync, spawn } = await import('node:child_process');
    for (const place of [['env'], ['ip', 'netns', 'exec', 'remote']]) {
      const listener = spawn(place[0], [...place.slice(1), process.execPath, '-e', ${JSON.stringify(LISTEN)}]);
      await new Promise((ready) => listener.stdout.once('data', ready));
    }
    const resolver = (await import('node:dgram')).createSocket('udp4');
    resolver.bind(53, '127.0.0.53').on('message', (query, { port, address }) => {
      const asksAddress = query.at(-3) === 1;
      const header = Buffer.from([query[0], query[1], 0x81, 0x80, 0, 1, 0, +asksAddress, 0, 0, 0, 0]);
      const answer = Buffer.from(asksAddress ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 192, 0, 2, 7] : []);
      resolver.send(Buffer.concat([header, query.subarray(12), answer]), port, address);
    });
    const host = createWorkspaceHost(${JSON.stringify(options)});
    const results = [String(execFileSync('bash', ['--norc', '-c', ${JSON.stringify(tryAll(CLOSED.slice(2)))}]))];
    for (const request of ${JSON.stringify(requests)}) results.push((await host.run(request, hooks)).output);
    await host.close(${JSON.stringify(session)});
    console.log(JSON.stringify(results));
    process.exit();`);
  const resolvConf = join(scratchWith({ 'resolv.conf': 'nameserver 127.0.0.53\n' }), 'resolv.conf');
  const { stdout } = await execute('unshare', ['-Urnm', 'sh', '-c', WORLD, resolvConf, node, ...args]);
  const [fromHost, approved, unapproved] = JSON.parse(stdout);
  expect(fromHost.match(/reached/g)).toHaveLength(5);
  expect(approved).toBe(`${CLOSED.join(' \n')} \nremote.test reached\n`);
  expect(unapproved).toBe(approved.replace('reached', ''));
});
