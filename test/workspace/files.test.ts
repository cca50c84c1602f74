import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Refusal, WorkspaceUnavailable } from '../../src/domain/errors.ts';
import { openEntry, putFile } from '../../src/workspace/files.ts';
import { removeWorkspace, workspaceFolder } from '../../src/workspace/folders.ts';
import { prepareImage } from '../../src/workspace/images.ts';
import { atPath } from '../../src/workspace/paths.ts';
import { execute, filesUnder, openWorkspace, scratchWith, writeFiles } from '../support/workspace.ts';

vi.mock('../../src/domain/limits.ts', async (original) => ({ ...(await original<object>()), MAX_UPLOAD_BYTES: 1000 }));

const body = (...chunks: string[]) => Readable.from(chunks.map((chunk) => Buffer.from(chunk)));

async function download(root: string, path: string) {
  const entry = await openEntry(root, path);
  return entry.type === 'file' ? text(entry.stream) : entry.entries.map(({ name }) => name).join();
}

test('files go in and come out, and folders list', async () => {
  const root = scratchWith({ empty: '' });
  expect(await putFile(root, 'a b/é.txt', body('one ', 'two'))).toMatchObject({ name: 'é.txt', type: 'file', size: 7 });
  expect(await download(root, 'a b/é.txt')).toBe('one two');
  expect(await download(root, 'empty')).toBe('');
  expect(await download(root, '')).toBe('a b,empty');
});

test('an upload that breaks off or is too large leaves the old file', async () => {
  const root = scratchWith({ file: 'old' });
  const broken = Readable.from(
    (async function* () {
      yield Buffer.from('half');
      throw new Error('hung up');
    })(),
  );
  await expect(putFile(root, 'file', broken)).rejects.toThrow('hung up');
  await expect(putFile(root, 'file', body('x'.repeat(600), 'x'.repeat(600)))).rejects.toMatchObject({ status: 413 });
  expect([await download(root, 'file'), readdirSync(root)]).toEqual(['old', ['file']]);
});

test('each refusal has its status', async () => {
  const root = scratchWith({ 'folder/file': '' });
  await execute('mkfifo', [join(root, 'fifo')]);
  symlinkSync('loop', join(root, 'loop'));
  const statuses = {
    '../x': 403,
    '/x': 403,
    fifo: 409,
    'folder/file/x': 409,
    loop: 400,
    'a\0': 400,
    ['n'.repeat(300)]: 400,
  };
  for (const [path, status] of Object.entries(statuses)) {
    await expect(openEntry(root, path), path).rejects.toMatchObject({ status });
    await expect(putFile(root, path, body('x')), path).rejects.toMatchObject({ status });
  }
  await expect(openEntry(root, 'missing')).rejects.toMatchObject({ status: 404 });
  await expect(putFile(root, 'folder', body('x'))).rejects.toMatchObject({ status: 409 });
  await expect(putFile(join(root, 'gone'), 'x', body('x'))).rejects.toThrow(WorkspaceUnavailable);
  await expect(prepareImage(Buffer.from('<svg/>'))).rejects.toMatchObject({ status: 400 });
  await expect(prepareImage(Buffer.alloc(0))).rejects.toThrow('is empty');
});

test('any path resolves as the kernel would, or is refused; none leads out', async () => {
  const top = scratchWith({ 'root/a/b/f': '', 'root/f': '', 'out/f': '' });
  const root = join(top, 'root');
  const inward = { in: 'a/b', 'a/up': '..', 'a/b/abs': join(root, 'a'), 'a/file': '../f' };
  const outward = { out: '../out', 'a/far': join(top, 'out'), 'a/b/new': '../../../out/new' };
  for (const [name, target] of Object.entries({ ...inward, ...outward })) symlinkSync(target, join(root, name));
  const name = fc.constantFrom('a', 'b', 'f', '..', '.', 'in', 'up', 'abs', 'file', 'out', 'far', 'new');
  const paths = fc.array(name, { minLength: 1, maxLength: 5 }).map((names) => names.join('/'));
  const refused = (error: unknown) => void expect(error).toBeInstanceOf(Refusal);

  await fc.assert(
    fc.asyncProperty(paths, async (path) => {
      const place = await atPath({ path: root }, path, {}, async (found) => found.relative).catch(refused);
      if (!existsSync(`${root}/${path}`)) return;
      const real = relative(root, realpathSync.native(`${root}/${path}`)) || '.';
      expect(place).toBe(real.startsWith('..') ? undefined : real);
    }),
    { seed: 7, numRuns: 600 },
  );
  await fc.assert(
    fc.asyncProperty(paths, async (path) => void (await putFile(root, path, body('x')).catch(refused))),
    { seed: 7, numRuns: 100 },
  );
  expect([readdirSync(top), readdirSync(join(top, 'out'))]).toEqual([['out', 'root'], ['f']]);
  expect(readFileSync(join(top, 'out/f'), 'utf8')).toBe('');
});

test('a job that keeps swapping a folder for a symlink leads nothing out', async () => {
  const outside = scratchWith({ file: 'outside' });
  const { root, background, call } = await openWorkspace({ files: { 'real/file': 'inside' } });
  symlinkSync(outside, join(root, 'link'));
  await background(`perl -e 'while (1) { for (qw(real link)) { rename $_, "swap"; rename "swap", $_ } }'`);
  const seen = { inside: 0, refused: 0 };
  for (let round = 0; round < 100 || !seen.inside || !seen.refused; round++) {
    const content = await download(root, 'swap/file').catch((error) => `status ${error.status}`);
    expect(content + (await call('read', { path: 'swap/file' })).output).not.toMatch(/outside$/);
    expect(content).not.toBe('outside');
    if (content === 'inside') seen.inside++;
    if (content === 'status 403') seen.refused++;
    await call('edit', { path: 'swap/file', old_text: 'outside', new_text: 'changed' });
    if (round % 20 === 0) expect((await call('search', { pattern: 'outside' })).output).not.toContain(':outside');
  }
  expect(filesUnder(outside).map((file) => readFileSync(file, 'utf8'))).toEqual(['outside']);
});

test("owners' workspaces are apart, whatever the owners are called", () => {
  const owners = [undefined, '', 'a', 'A', '..', '../workspaces', 'a/b', '\ud800', '\ud801', 'x'.repeat(5000)];
  const folders = owners.map((owner) => workspaceFolder('/data', { name: 'w', owner }));
  expect(new Set(folders).size).toBe(owners.length);
  for (const folder of folders) expect(folder).toMatch(/^\/data\/(workspaces|owners\/\w{32})\/w$/);
  expect(() => workspaceFolder('/data', { name: '..' })).toThrow(Refusal);
});

test('a workspace is removed with its read-only folders, but not what it links to', async () => {
  const dataDir = scratchWith({ 'kept/file': '' });
  const ref = { name: 'w', mode: 'server' } as const;
  const root = workspaceFolder(dataDir, ref);
  writeFiles(root, { 'a/b/file': '' });
  mkdirSync(join(root, 'closed'), 0);
  symlinkSync(join(dataDir, 'kept'), join(root, 'a/link'));
  for (const folder of ['a/b', 'a']) chmodSync(join(root, folder), 0o555);
  await removeWorkspace(dataDir, ref);
  expect([existsSync(root), existsSync(join(dataDir, 'kept/file'))]).toEqual([false, true]);
});
