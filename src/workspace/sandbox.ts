import { execFile } from 'node:child_process';
import { constants } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../domain/errors.ts';
import type { Sandboxing } from '../domain/tools.ts';
import { HOME, prepareEtc } from './etc.ts';
import { type Mount, planMounts, readOnly } from './mounts.ts';
import { SHELL_ARGUMENTS } from './shell.ts';
import { findProgram, MACHINE, mayAccess } from './system.ts';
import { toolchainEnv } from './toolchains.ts';

/** How to start a command: what the supervisor runs, what it must know, and the command's first variables. */
export interface Launch {
  argv: string[];
  settings: Record<string, string>;
  env: Record<string, string>;
}

export interface Sandbox {
  sandboxing: Sandboxing;
  shell(place: { workspace: Mount; task: string; network: boolean }): Promise<Launch>;
  /** Wraps one of our own programs that walks a workspace, so that no symlink there can lead it anywhere else. */
  confine(argv: string[], folder: string, mounts: Mount[]): string[];
}

const ISOLATION = [
  ...['--unshare-user', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
  ...['--cap-drop', 'ALL', '--die-with-parent', '--new-session', '--hostname', 'sandbox'],
  // As root, tar and the like would try to hand files to users who do not exist here.
  ...['--uid', '1000', '--gid', '1000', '--proc', '/proc', '--dev', '/dev'],
];

const detected = new Map<string, Promise<Sandbox>>();

/** Tries the machine out once for each data folder. */
export function findSandbox(dataDir: string, setting: 'auto' | 'external'): Promise<Sandbox> {
  if (setting === 'external') return Promise.resolve(bare({ mode: 'external' }));
  const sandbox = detected.get(dataDir) ?? detect(dataDir);
  detected.set(dataDir, sandbox);
  return sandbox;
}

async function detect(dataDir: string): Promise<Sandbox> {
  const none = (reason: string) => bare({ mode: 'none', reason });
  if (process.platform !== 'linux') return none('the sandbox needs Linux');
  const [bwrap, nsenter] = [findProgram('bwrap'), findProgram('nsenter')];
  if (!bwrap) return none('bubblewrap (bwrap) is not installed');
  if (!nsenter) return none('nsenter (from util-linux) is not installed');
  try {
    await tryOut(bwrap, nsenter);
  } catch (error) {
    return none(`bubblewrap cannot make a sandbox here (${messageOf(error).trim().split('\n').at(-1)})`);
  }
  return isolated(dataDir, bwrap, nsenter);
}

/** Goes the way of a command: into a network namespace that another process holds, and then into a sandbox. */
async function tryOut(bwrap: string, nsenter: string): Promise<void> {
  const run = (program: string, args: string[]) => promisify(execFile)(program, args, { env: {} });
  const holder = run(bwrap, [
    '--unshare-user',
    '--unshare-net',
    '--dev-bind',
    '/',
    '/',
    '/bin/sh',
    '-c',
    'echo $$; read x',
  ]);
  try {
    const pid = await Promise.race([new Promise((told) => holder.child.stdout?.once('data', told)), holder]);
    const enter = ['--user', '--net', '--preserve-credentials', '--target', String(pid).trim()];
    await run(nsenter, [...enter, bwrap, '--ro-bind', '/', '/', ...ISOLATION, '/bin/sh', '-c', ':']);
  } finally {
    holder.child.stdin?.on('error', () => {}).end('\n');
  }
}

const bash = () => [findProgram('bash') ?? 'bash', ...SHELL_ARGUMENTS];

function bare(sandboxing: Sandboxing): Sandbox {
  return {
    sandboxing,
    shell: async ({ workspace, task }) => ({
      argv: bash(),
      settings: {},
      env: {
        ...toolchainEnv(),
        HOME: join(task, 'home'),
        TMPDIR: join(task, 'tmp'),
        USER: process.env.USER ?? 'task',
        // A data folder inside a checkout must not make that checkout a server workspace's repository.
        ...(workspace.source !== workspace.target && { GIT_CEILING_DIRECTORIES: dirname(workspace.source) }),
      },
    }),
    confine: (argv) => argv,
  };
}

function isolated(dataDir: string, bwrap: string, nsenter: string): Sandbox {
  const mountArguments = planMounts(dataDir);
  const [shell, env] = [bash(), { ...toolchainEnv(), HOME, USER: 'task' }];
  const slirp = findProgram('slirp4netns');
  const network_problem = networkProblem(slirp);
  const wrap = (argv: string[], folder: string, mounts: Mount[]) => [
    ...[...ISOLATION, ...mountArguments(mounts)],
    ...['--remount-ro', '/', '--chdir', folder, ...argv],
  ];
  let etc: Promise<string> | undefined;

  // Approved commands share a second namespace: a way out of the first would serve its unapproved jobs too.
  const namespace = (network: boolean): Record<string, string> => {
    if (!network) return { network: `offline-${MACHINE}` };
    return slirp && !network_problem ? { network: `online-${MACHINE}`, slirp } : {};
  };

  return {
    sandboxing: { mode: 'isolated', ...(network_problem && { network_problem }) },
    async shell({ workspace, task, network }) {
      etc ??= prepareEtc(dataDir).catch((error) => {
        etc = undefined;
        throw error;
      });
      const mounts = [
        { source: await etc, target: '/etc' },
        ...(network && network_problem ? [readOnly('/etc/resolv.conf')] : []),
        { source: join(task, 'home'), target: HOME, writable: true },
        { source: join(task, 'tmp'), target: '/tmp', writable: true },
        workspace,
      ];
      const settings = { bwrap, nsenter, ...namespace(network) };
      return { argv: [bwrap, ...wrap(shell, workspace.target, mounts)], settings, env };
    },
    confine: (argv, folder, mounts) => [bwrap, '--unshare-net', ...wrap(argv, folder, mounts)],
  };
}

function networkProblem(slirp: string | undefined): string | undefined {
  if (!slirp) return 'slirp4netns is not installed';
  return mayAccess('/dev/net/tun', constants.R_OK | constants.W_OK) ? undefined : '/dev/net/tun cannot be opened';
}
