import { execFile } from 'node:child_process';
import { constants } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../domain/errors.ts';
import type { Sandboxing } from '../domain/tools.ts';
import { etcPaths, type Mount, mountArguments, readOnly } from './mounts.ts';
import { SHELL_ARGUMENTS } from './shell.ts';
import { codeOf, findProgram, MACHINE, mayAccess } from './system.ts';
import { commandPath, findToolchains } from './toolchains.ts';

/** How to start a command: what the supervisor runs, what it must know, and the command's first variables. */
export interface Launch {
  argv: string[];
  settings: Record<string, string>;
  env: Record<string, string>;
}

export interface Sandbox {
  sandboxing: Sandboxing;
  shell(place: { workspace: Mount; task: string; network: boolean }): Launch;
  /** Runs one of our own programs on a workspace, so that no symlink there can lead it anywhere else. */
  confine(argv: string[], folder: string, mounts: Mount[]): string[];
}

const HOME = '/home/task';

const ISOLATION = [
  ...['--unshare-user', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
  ...['--cap-drop', 'ALL', '--die-with-parent', '--new-session', '--hostname', 'sandbox'],
  // As root, tar and the like would try to hand files to users who do not exist here.
  ...['--uid', '1000', '--gid', '1000', '--proc', '/proc', '--dev', '/dev'],
];

const TASK_FILES = {
  'home/.gitconfig': '[user]\n\tname = Holdfast\n\temail = holdfast@localhost\n[init]\n\tdefaultBranch = main\n',
  'etc/passwd': `task:x:1000:1000::${HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n`,
  'etc/group': 'task:x:1000:\nnogroup:x:65534:\n',
  'etc/hosts': '127.0.0.1 localhost sandbox\n::1 localhost\n',
  // Where slirp4netns passes questions on to the host's resolver.
  'etc/resolv.conf': 'nameserver 10.0.2.3\n',
};

/** Makes the folders and files that a task's commands find around them, leaving alone what is there. */
export async function furnish(task: string): Promise<void> {
  await mkdir(task, { recursive: true, mode: 0o700 });
  await Promise.all(['home', 'tmp', 'etc'].map((name) => mkdir(join(task, name), { recursive: true })));
  await Promise.all(
    Object.entries(TASK_FILES).map(([name, content]) =>
      writeFile(join(task, name), content, { flag: 'wx' }).catch((error) => {
        if (codeOf(error) !== 'EEXIST') throw error;
      }),
    ),
  );
}

export async function findSandbox(dataDir: string, setting: 'auto' | 'external'): Promise<Sandbox> {
  if (setting === 'external') return bare({ mode: 'external' });
  const none = (reason: string) => bare({ mode: 'none', reason });
  if (process.platform !== 'linux') return none('the sandbox needs Linux');
  const [bwrap, nsenter] = [findProgram('bwrap'), findProgram('nsenter')];
  if (!bwrap) return none('bubblewrap (bwrap) is not installed');
  if (!nsenter) return none('nsenter (from util-linux) is not installed');
  try {
    // One inside the other, as a command runs inside its session's network namespace.
    const outer = ['--unshare-user', '--unshare-net', '--dev-bind', '/', '/'];
    await promisify(execFile)(bwrap, [...outer, bwrap, ...ISOLATION, '--ro-bind', '/', '/', bwrap, '--version']);
  } catch (error) {
    return none(`bubblewrap cannot make a sandbox here (${messageOf(error).trim().split('\n').at(-1)})`);
  }
  return isolated(dataDir, bwrap, nsenter);
}

const bash = () => [findProgram('bash') ?? 'bash', ...SHELL_ARGUMENTS];

function bare(sandboxing: Sandboxing): Sandbox {
  return {
    sandboxing,
    shell: ({ workspace, task }) => ({
      argv: bash(),
      settings: {},
      env: {
        PATH: commandPath().join(':'),
        HOME: join(task, 'home'),
        TMPDIR: join(task, 'tmp'),
        USER: process.env.USER ?? 'task',
        // A data folder inside a checkout must not make that checkout the workspace's repository.
        ...(workspace.source !== workspace.target && { GIT_CEILING_DIRECTORIES: dirname(workspace.source) }),
      },
    }),
    confine: (argv) => argv,
  };
}

function isolated(dataDir: string, bwrap: string, nsenter: string): Sandbox {
  const toolchains = findToolchains(dataDir);
  const tools = toolchains.paths.map(readOnly);
  const etc = etcPaths().map(readOnly);
  const slirp = findProgram('slirp4netns');
  const network_problem = networkProblem(slirp);
  const wrap = (folder: string, mounts: Mount[], argv: string[]) => [
    ...[bwrap, ...ISOLATION, ...mountArguments(dataDir, mounts)],
    ...['--remount-ro', '/', '--chdir', folder, ...argv],
  ];

  // Approved commands share a second namespace: a way out of the first would serve its unapproved jobs too.
  const namespace = (network: boolean): Record<string, string> => {
    if (!network) return { network: `offline-${MACHINE}` };
    return slirp && !network_problem ? { network: `online-${MACHINE}`, slirp } : {};
  };

  return {
    sandboxing: { mode: 'isolated', ...(network_problem && { network_problem }) },
    shell({ workspace, task, network }) {
      const own = (name: string): Mount => ({ source: join(task, 'etc', name), target: join('/etc', name) });
      const names = (network && network_problem ? ['/etc/hosts', '/etc/resolv.conf'].map(readOnly) : undefined) ?? [
        own('hosts'),
        ...(network ? [own('resolv.conf')] : []),
      ];
      const mounts = [
        ...[...tools, ...etc, own('passwd'), own('group'), ...names],
        { source: join(task, 'home'), target: HOME, writable: true },
        { source: join(task, 'tmp'), target: '/tmp', writable: true },
        workspace,
      ];
      return {
        argv: wrap(workspace.target, mounts, bash()),
        settings: { bwrap, nsenter, ...namespace(network) },
        env: { ...toolchains.env, HOME, USER: 'task' },
      };
    },
    confine: (argv, folder, mounts) => wrap(folder, [...tools, ...mounts], argv).toSpliced(1, 0, '--unshare-net'),
  };
}

function networkProblem(slirp: string | undefined): string | undefined {
  if (!slirp) return 'slirp4netns is not installed';
  return mayAccess('/dev/net/tun', constants.R_OK | constants.W_OK) ? undefined : '/dev/net/tun cannot be opened';
}
