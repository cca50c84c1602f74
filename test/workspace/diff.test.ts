import { cpSync, existsSync, readdirSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { diffWorkspace } from '../../src/workspace/diff.ts';
import { until } from '../support/wait.ts';
import { execute, filesUnder, openWorkspace, scratchWith, writeFiles } from '../support/workspace.ts';

type Workspace = Awaited<ReturnType<typeof openWorkspace>>;

const patchOf = async ({ dataDir, session, options }: Workspace) =>
  buffer(await diffWorkspace(dataDir, session, options.folder));
const namesIn = (patch: Buffer) => [...patch.toString().matchAll(/^diff --git .* b\/(.*)$/gm)].map(([, name]) => name);
const bash = (cwd: string, script: string) => execute('bash', ['-ec', script], { cwd });
const COMMIT = 'git add -A && git -c user.name=Test -c user.email=test@localhost commit -qm work';

test('the patch turns the workspace as it was into the workspace as it is', async () => {
  const folder = scratchWith({
    ...{ '.gitattributes': '* text=auto\n', crlf: 'a\r\nb\r\n', gone: 'gone', moved: 'one\ntwo\nthree\n', script: '' },
    ...{ 'to-folder': 'file', 'to-file/x': 'x', 'to-link/y': 'y', 'to-repo': 'r', 'inner/code': 'old\n' },
  });
  await bash(folder, `(cd inner && git init -q && ${COMMIT}); git init -q; ${COMMIT}`);
  const copy = scratchWith();
  cpSync(folder, copy, { recursive: true, filter: (path) => !path.endsWith('/.git') });
  const workspace = await openWorkspace({ folder });
  expect((await patchOf(workspace)).toString()).toBe('');

  await workspace.sh(`set -e; printf 'a\\r\\nc\\r\\n' >crlf; rm gone; mv moved 'né w'; chmod +x script; git commit -qam some
    echo new >inner/code; head -c 2000 /dev/urandom >binary; printf 'caf\\xe9\\n' >$'latin\\xe9'
    rm -r to-*; mkdir to-folder; echo z >to-folder/z; echo f >to-file; ln -s inner to-link
    git clone -q inner to-repo; git init -q to-repo/deeper; echo d >to-repo/deeper/d; git init -q hollow`);
  await workspace.nextTurn();
  writeFiles(copy, { '.patch': await patchOf(workspace) });
  await bash(
    copy,
    `git apply .patch; rm .patch; diff -r --no-dereference -x .git -x hollow . ${folder} >&2; test -x script`,
  );
  await until(
    () => readdirSync(join(workspace.dataDir, 'tasks/task')).every((name) => !name.startsWith('baseline-')),
    'tidying',
  );
});

test('ignored files stay out unless they are committed, and huge ones are only named', async () => {
  const workspace = await openWorkspace();
  await workspace.sh(`echo '*.log' >.gitignore; touch a.log same.txt; git init -q sub; cd sub
    echo 'dist' >.gitignore; mkdir dist; echo 1 >dist/kept; echo 1 >dist/loose; git add -f dist/kept; cd ..; touch huge`);
  truncateSync(join(workspace.root, 'huge'), 1e9);
  const patch = await patchOf(workspace);
  expect(namesIn(patch)).toEqual(['.gitignore', 'same.txt', 'sub/.gitignore', 'sub/dist/kept']);
  expect(patch.toString()).toMatch(/^# Changed, but too large.*"huge"\n/);
  const copy = scratchWith({ patch });
  await bash(copy, 'git apply patch; test -e sub/dist/kept');
});

test("nothing that the workspace's git names is run, and its .git is untouched", async () => {
  const folder = scratchWith({ '.gitattributes': '* filter=mine diff=mine\n', file: 'old\n' });
  const [marker, config] = [
    join(scratchWith(), 'ran'),
    'filter.mine.clean diff.mine.textconv diff.external core.fsmonitor',
  ];
  await bash(
    folder,
    `git init -q; ${COMMIT}; for key in ${config}; do git config $key 'touch ${marker}; echo ran #'; done`,
  );
  const contents = () => filesUnder(join(folder, '.git')).map((file) => [file, readFileSync(file, 'latin1')]);
  const before = contents();
  const workspace = await openWorkspace({ folder });
  writeFiles(folder, { file: 'new\n' });
  expect((await patchOf(workspace)).toString()).toContain('-old\n+new\n');
  expect(existsSync(marker)).toBe(false);
  expect(contents()).toEqual(before);
});

test("each task has its own beginning, and a data folder inside the user's folder is left out", async () => {
  const folder = scratchWith({ file: '1\n' });
  const dataDir = join(folder, 'data');
  const first = await openWorkspace({ folder, dataDir });
  await first.sh('echo 2 >file');
  const second = await openWorkspace({ folder, dataDir, task: 'second' });
  await second.sh('touch added');
  expect(namesIn(await patchOf(first))).toEqual(['added', 'file']);
  expect(namesIn(await patchOf(second))).toEqual(['added']);
});
