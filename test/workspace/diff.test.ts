import { cpSync, existsSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { diffWorkspace } from '../../src/workspace/diff.ts';
import { removeTaskData } from '../../src/workspace/sessions.ts';
import { until } from '../support/wait.ts';
import { execute, filesUnder, openWorkspace, scratchWith, writeFiles } from '../support/workspace.ts';

type Workspace = Awaited<ReturnType<typeof openWorkspace>>;

const patchOf = async ({ dataDir, session, options }: Workspace) =>
  buffer(await diffWorkspace(dataDir, session, options.folder));
const namesIn = (patch: Buffer) => [...patch.toString().matchAll(/^diff --git .* b\/(.*)$/gm)].map(([, name]) => name);
const bash = (cwd: string, script: string) => execute('bash', ['--norc', '-ec', script], { cwd });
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
  await workspace.sh('true');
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
  await workspace.call('write', { path: 'file', content: 'new\n' });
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

const manyFiles = (count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`src/${at % 7}/${at}`, `file ${at}\n`]));
const storedIn = (dataDir: string) => filesUnder(join(dataDir, 'stores')).filter((file) => file.includes('/objects/'));
const indexIn = (dataDir: string, task: string) => join(dataDir, 'tasks', task, 'baseline/index');

/** Gives a function that opens one more task on the same folder. */
function tasksIn(folder: string) {
  const dataDir = join(scratchWith(), 'data');
  return { dataDir, open: (task: string) => openWorkspace({ folder, dataDir, task }) };
}

test('a task that only reads copies nothing, and what arrives before its first change is not its work', async () => {
  const workspace = await openWorkspace({ files: { file: 'old\n' } });
  await workspace.call('read', { path: 'file' });
  await workspace.call('search', { pattern: 'old' });
  writeFiles(workspace.root, { uploaded: 'input\n' });
  expect((await patchOf(workspace)).toString()).toBe('');
  expect(existsSync(join(workspace.dataDir, 'stores'))).toBe(false);

  await workspace.call('edit', { path: 'uploaded', old_text: 'input', new_text: 'output' });
  expect((await patchOf(workspace)).toString()).toMatch(/^diff --git a\/uploaded .*\n-input\n\+output\n$/s);
});

test("a subagent's changes are its ancestors' too, though they changed nothing themselves", async () => {
  const { open } = tasksIn(scratchWith({ file: 'old\n' }));
  const [top, middle, child] = await Promise.all(['top', 'middle', 'child'].map(open));
  child.session.ancestors = ['top', 'middle'];
  await child.sh('echo new >file');
  for (const task of [top, middle, child]) expect((await patchOf(task)).toString()).toContain('-old\n+new\n');
});

test('a call that is let go while the baseline is taken changes nothing, and runs once when taken up', async () => {
  const workspace = await openWorkspace({ files: manyFiles(200) });
  const request = workspace.request('shell', { command: 'echo ran >>log' });
  const budget = new AbortController();
  const attempt = expect(workspace.run(request, { signal: budget.signal })).rejects.toThrow('abort');
  setImmediate(() => budget.abort());
  await attempt;
  expect(existsSync(join(workspace.root, 'log'))).toBe(false);
  await workspace.run(request);
  expect(workspace.read('log')).toBe('ran\n');
  expect(namesIn(await patchOf(workspace))).toEqual(['log']);
});

test('tasks share one copy, which goes with the last of them', async () => {
  const folder = scratchWith(manyFiles(200));
  const { dataDir, open } = tasksIn(folder);
  const [first, ...others] = await Promise.all(['a', 'b', 'c'].map(open));
  await first.sh('true');
  const stored = storedIn(dataDir);
  await Promise.all(others.map(({ sh }) => sh('true')));
  expect(storedIn(dataDir)).toEqual(stored);

  await Promise.all(['a', 'b'].map((task) => removeTaskData(dataDir, task, folder)));
  await others[1].sh('rm src/0/0; seq 9 >added');
  expect((await patchOf(others[1])).toString()).toContain('-file 0\n');
  expect(storedIn(dataDir)).toEqual(stored);
  await removeTaskData(dataDir, 'c', folder);
  expect(readdirSync(join(dataDir, 'stores'))).toEqual([]);
});

test('a task that is deleted while its baseline is taken leaves nothing', async () => {
  const { dataDir, root, call } = await openWorkspace({ files: manyFiles(500) });
  const outcome = call('shell', { command: 'true' }).catch(() => {});
  await until(() => existsSync(join(dataDir, 'stores')), 'the copy to begin');
  await removeTaskData(dataDir, 'task', root);
  await outcome;
  expect([...readdirSync(join(dataDir, 'tasks')), ...readdirSync(join(dataDir, 'stores'))]).toEqual([]);
});

test("a baseline that is built on another task's is the same as one from nothing", async () => {
  const names = ['same-size', 'gone', 'ignored-later', 'grows', 'to-folder', 'to-link/x', 'inner/code', 'mode'];
  const folder = scratchWith({ ...Object.fromEntries(names.map((name) => [name, 'one\n'])), '.gitignore': 'shown\n' });
  await bash(folder, `touch shown inner/kept; cd inner; git init -q; ${COMMIT}; echo kept >.gitignore`);
  const { open } = tasksIn(folder);
  await (await open('earlier')).sh(`echo two >same-size; echo ignored-later >.gitignore; truncate -s 1G grows
    rm -r gone to-*; mkdir to-folder; touch to-folder/x; ln -s to-folder to-link; chmod +x mode`);

  const tasks = [await open('later'), await openWorkspace({ folder })];
  for (const { sh } of tasks) await sh('true');
  await bash(folder, 'rm -r -- *');
  const [built, fresh] = await Promise.all(tasks.map(patchOf));
  expect(built.toString()).toBe(fresh.toString());
  expect(namesIn(built).join(' ')).toBe(
    'inner/.gitignore inner/code inner/kept mode same-size shown to-folder/x to-link',
  );
});

test("one task's damaged baseline does not spoil the next", async () => {
  const { dataDir, open } = tasksIn(scratchWith({ file: 'old\n' }));
  await (await open('first')).sh('true');
  writeFileSync(indexIn(dataDir, 'first'), 'damaged');
  const second = await open('second');
  await second.sh('echo new >file');
  expect((await patchOf(second)).toString()).toContain('-old\n+new\n');
});

test('files that were only touched are not in the patch, and hide no later change', async () => {
  const workspace = await openWorkspace({ files: manyFiles(200) });
  await workspace.sh('touch -d 2001-01-01 src/*/*; echo changed >src/0/0');
  const index = () => statSync(indexIn(workspace.dataDir, 'task')).ino;
  const stale = index();
  expect(namesIn(await patchOf(workspace))).toEqual(['src/0/0']);
  expect(index()).not.toBe(stale);
  await workspace.sh('echo FILE 1 >src/1/1');
  expect(namesIn(await patchOf(workspace))).toEqual(['src/0/0', 'src/1/1']);
});

test('a committed folder that has become a symlink is not followed', async () => {
  const folder = scratchWith({ 'dist/file': 'built\n' });
  await bash(folder, `git init -q; ${COMMIT}; echo dist/file >.gitignore`);
  const workspace = await openWorkspace({ folder });
  await workspace.sh('mv dist out; ln -s out dist');
  expect(namesIn(await patchOf(workspace))).toEqual(['dist', 'out/file']);
});
