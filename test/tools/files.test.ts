import { randomBytes } from 'node:crypto';
import { appendFileSync, chmodSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { MAX_RESULT_BYTES } from '../../src/domain/limits.ts';
import type { FileIntent } from '../../src/domain/tools.ts';
import { checkArguments, WORKSPACE_TOOLS } from '../../src/tools/catalog.ts';
import { processesIn } from '../support/scratch.ts';
import { until } from '../support/wait.ts';
import { execute, openWorkspace, scratchWith, writeFiles } from '../support/workspace.ts';

const refusal = (words: string) => ({ status: 'error', output: expect.stringContaining(words) });

test('the catalog says what is wrong with arguments', async () => {
  expect(WORKSPACE_TOOLS.filter((tool) => tool.read_only).map(({ name }) => name)).toEqual(['read', 'list', 'search']);
  expect(checkArguments('read', { path: 'a', offset: null })).toBeUndefined();
  expect(checkArguments('read', { file: 'a' })).toMatch(/path.*file/);
  expect(checkArguments('shell', { command: 'a\0b' })).toContain('NUL');
  const { call } = await openWorkspace();
  expect(await call('write', { path: 'a' })).toEqual(refusal('content'));
  expect(await call('constructor', {})).toEqual(refusal('no workspace tool'));
});

describe('read', () => {
  test('pages through numbered lines', async () => {
    const long = Array.from({ length: 300_000 }, (_, at) => `line ${at + 1}`).join('\n');
    const { call } = await openWorkspace({ files: { long, saved: '\uFEFFa\r\n\r\nb\r\n', empty: '' } });
    const read = async (args: object) => (await call('read', { path: 'long', ...args })).output;
    expect(await read({ path: '/workspace/saved' })).toBe('1\ta\n2\t\n3\tb');
    expect(await read({ path: 'empty' })).toContain('is empty');
    expect(await read({})).toMatch(/^1\tline 1\n.*\n1990\tline 1990\n\[.*offset 1991\.\]$/s);
    expect(await read({ offset: 200_000, limit: 1 })).toMatch(/^200000\tline 200000\n\[.*offset 200001/);
    expect(await read({ offset: 300_000 })).toBe('300000\tline 300000');
    expect(await read({ offset: 300_001 })).toContain('has 300000 lines');
    expect(await read({ path: 'missing' })).toContain('does not exist');
    expect(await read({ path: '.' })).toContain('is a folder');
  });

  test('copes with a huge file, huge lines and binary data', async () => {
    const wide = `x${'😀'.repeat(1_300_000)}\nnext\n${`${'é'.repeat(1500)}\n`.repeat(100)}`;
    const { call, root } = await openWorkspace({ files: { wide, binary: 'a\0b' } });
    writeFiles(root, { log: 'entry\n'.repeat(5000) });
    truncateSync(join(root, 'log'), 3e9);
    expect((await call('read', { path: 'log', offset: 4000, limit: 1 })).output).toMatch(/^4000\tentry\n/);
    const { output } = await call('read', { path: 'wide' });
    expect(output).toMatch(/^1\tx😀+… \[line cut\]\n2\tnext\n.*Read on with offset/su);
    expect(Buffer.byteLength(output)).toBeLessThan(MAX_RESULT_BYTES);
    expect(await call('read', { path: 'binary' })).toEqual(refusal('binary file of 3 bytes'));
  });

  test('checks and shrinks images, whatever their names', async () => {
    const wide = await sharp({ create: { width: 10_000, height: 100, channels: 3, background: 'red' } })
      .png()
      .toBuffer();
    const raw = { width: 1300, height: 1300, channels: 3 } as const;
    const noise = await sharp(randomBytes(1300 * 1300 * 3), { raw })
      .png({ compressionLevel: 0 })
      .toBuffer();
    const files = { wide, noise, 'cut.png': noise.subarray(0, 100_000), 'text.png': 'words', 'huge.png': wide };
    const { call, root } = await openWorkspace();
    writeFiles(root, files);
    truncateSync(join(root, 'huge.png'), 1e8);
    const read = (path: string) => call('read', { path });
    expect((await read('wide')).images).toMatchObject([{ media_type: 'image/png', width: 2000, height: 20 }]);
    expect((await read('noise')).images).toMatchObject([{ media_type: 'image/jpeg', width: 1300 }]);
    expect(await read('cut.png')).toEqual(refusal('cannot be decoded'));
    expect(await read('huge.png')).toEqual(refusal('larger than'));
    expect(await read('text.png')).toEqual({ status: 'ok', output: '1\twords' });
  });
});

describe('edit and write', () => {
  test('keep the mode, the links and every untouched byte', async () => {
    const { call, read, root } = await openWorkspace({ files: { script: '\uFEFFone\r\ntwo\nthree\r\nfour' } });
    chmodSync(join(root, 'script'), 0o751);
    symlinkSync('script', join(root, 'link'));
    await call('edit', { path: 'link', old_text: 'one\ntwo\nthree', new_text: 'one\ntwo\n$&\n$$' });
    expect(read('script')).toBe('\uFEFFone\r\ntwo\n$&\r\n$$\r\nfour');
    await call('write', { path: 'link', content: 'new' });
    await call('write', { path: 'a/b/c', content: 'deep' });
    expect([read('script'), read('a/b/c')]).toEqual(['new', 'deep']);
    expect(statSync(join(root, 'script')).mode & 0o777).toBe(0o751);
    expect(readdirSync(root)).toEqual(['a', 'link', 'script']);
  });

  test('say why they changed nothing', async () => {
    const latin = Buffer.from('caf\xe9 a', 'latin1');
    const { call, read, root } = await openWorkspace({ files: { latin, text: 'a b\na b\n' } });
    const edit = (path: string, old_text: string) => call('edit', { path, old_text, new_text: 'x' });
    expect(await edit('latin', 'a')).toEqual(refusal('not UTF-8'));
    expect(await edit('text', 'a')).toEqual(refusal('found 2 times, first at lines 1 and 2'));
    expect(await edit('text', 'c')).toEqual(refusal('not found'));
    expect(await edit('text', 'a  b')).toEqual(refusal('different whitespace'));
    expect(await edit('missing', 'a')).toEqual(refusal('does not exist'));
    expect(await call('write', { path: 'text/below', content: '' })).toEqual(refusal('not a folder'));
    expect([readFileSync(join(root, 'latin')), read('text')]).toEqual([latin, 'a b\na b\n']);
  });

  /** An edit that would show if it were made twice, held just after its intent is recorded. */
  async function frozenEdit() {
    const workspace = await openWorkspace({ files: { file: 'a' } });
    // With the baseline taken, nothing heeds the abort.
    await workspace.sh('true');
    const request = workspace.request('edit', { path: 'file', old_text: 'a', new_text: 'ab' });
    let [intent, wake]: [FileIntent?, (() => void)?] = [];
    const recordIntent = (recorded: FileIntent) =>
      new Promise<void>((resolve) => ([intent, wake] = [recorded, resolve]));
    const first = workspace.run(request, { recordIntent, signal: AbortSignal.abort() });
    await until(() => intent, 'the intent');
    const finishFirst = () => {
      wake?.();
      return first;
    };
    return { ...workspace, again: { ...request, intent }, finishFirst };
  }

  test('a second attempt finds the change made', async () => {
    const { run, again, finishFirst, read, host } = await frozenEdit();
    const result = await finishFirst();
    expect([await run(again), await host.abandon(again)]).toEqual([result, result]);
    expect(read('file')).toBe('ab');
  });

  test('a second attempt makes the change, and the frozen first one then cannot', async () => {
    const { run, again, finishFirst, read, root } = await frozenEdit();
    expect((await run(again)).status).toBe('ok');
    appendFileSync(join(root, 'file'), 'c');
    await expect(finishFirst()).rejects.toThrow('not replaced');
    expect(read('file')).toBe('abc');
    expect((await run(again)).status).toBe('unknown');
    expect(readdirSync(root)).toEqual(['file']);
  });

  test.each(['abandon', 'close'] as const)('a frozen attempt changes nothing after %s', async (end) => {
    const { host, session, again, finishFirst, read, root } = await frozenEdit();
    if (end === 'close') await host.close(session);
    else expect((await host.abandon(again)).status).toBe('cancelled');
    await expect(finishFirst()).rejects.toThrow();
    expect([read('file'), readdirSync(root)]).toEqual(['a', ['file']]);
  });

  test("the end of the turn removes a killed attempt's temporary file", async () => {
    const { host, session, root, finishFirst } = await frozenEdit();
    expect(readdirSync(root)).toHaveLength(2);
    await host.close(session);
    expect(readdirSync(root)).toEqual(['file']);
    await expect(finishFirst()).rejects.toThrow();
  });

  test('an attempt that lost its step changes nothing, and one that died early leaves nothing', async () => {
    const { run, again, root, read, finishFirst } = await frozenEdit();
    const unrecorded = { ...again, intent: undefined };
    await expect(run(unrecorded, { recordIntent: () => Promise.reject(new Error('fenced')) })).rejects.toThrow(
      'fenced',
    );
    expect(read('file')).toBe('a');
    await run(unrecorded);
    expect([read('file'), readdirSync(root)]).toEqual(['ab', ['file']]);
    await expect(finishFirst()).rejects.toThrow('not replaced');
  });
});

test('a search that is stopped while its sandbox is being built ends, and leaves no process', async () => {
  const { call, root } = await openWorkspace({ files: { a: 'needle' } });
  for (let i = 0; i < 200; i++) {
    const signal = AbortSignal.timeout(i % 8);
    const outcome = await call('search', { pattern: 'needle' }, { signal }).catch((error) => error);
    expect([outcome.output, outcome.name]).toContain(outcome.status ? 'a:1:needle' : 'TimeoutError');
  }
  await until(() => processesIn(root).length === 0, 'the searches to end');
});

describe.each(['auto', 'external'] as const)('list and search with the sandbox set to %s', (sandbox) => {
  test('find files and lines, leaving out what is ignored', async () => {
    const dataDir = join(scratchWith({ '.gitignore': '*' }), 'data');
    const files = {
      ...{ '.gitignore': 'deps\n*.log\n', '.git/config': 'needle', 'deps/x.ts': 'needle', 'src/a.log': 'needle' },
      ...{ 'src/a.ts': 'hay\r\n--needle\r\n', 'src/deep/b.ts': '', '.github/c.yml': '', many: 'm\n'.repeat(5000) },
    };
    const { call } = await openWorkspace({ sandbox, dataDir, files });
    const text = async (name: string, args = {}) => (await call(name, args)).output;
    expect(await text('list', { path: 'src' })).toBe('a.log (6 bytes)\na.ts (15 bytes)\ndeep/');
    expect(await text('list', { glob: '**/*' })).toBe('.github/c.yml\n.gitignore\nmany\nsrc/a.ts\nsrc/deep/b.ts');
    expect(await text('list', { glob: 'src/*.{ts,js}' })).toBe('src/a.ts');
    expect(await text('list', { path: 'src', glob: 'deep/*.ts' })).toBe('src/deep/b.ts');
    expect(await text('list', { glob: '*.py' })).toBe('[No files match.]');
    expect(await text('search', { pattern: '--needle$' })).toBe('src/a.ts:2:--needle');
    expect(await text('search', { pattern: 'needle', path: 'src' })).toBe('src/a.ts:2:--needle');
    expect(await text('search', { pattern: 'needle', path: 'deps' })).toBe('deps/x.ts:1:needle');
    expect(await text('search', { pattern: 'needle', glob: '*.py' })).toBe('[No matches.]');
    expect(await text('search', { pattern: '^m' })).toMatch(/more matches.*\]$/);
    expect(await call('search', { pattern: '(' })).toEqual(refusal('regex'));
  });
});

test('no file tool leaves the workspace or hangs on a FIFO', async () => {
  const outside = scratchWith({ secret: 'outside' });
  const { call, root } = await openWorkspace();
  const links = { file: join(outside, 'secret'), folder: outside, dangling: join(outside, 'new'), up: '..' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));
  await execute('mkfifo', [join(root, 'fifo')]);
  const tools = {
    read: {},
    write: { content: 'x' },
    edit: { old_text: 'o', new_text: 'x' },
    list: {},
    search: { pattern: 'o' },
  };
  for (const [name, args] of Object.entries(tools)) {
    for (const path of [...Object.keys(links), 'folder/secret', 'folder/a/b', '../x', join(outside, 'secret')]) {
      expect(await call(name, { ...args, path }), `${name} ${path}`).toEqual(refusal('leads out of the workspace'));
    }
    expect((await call(name, { ...args, path: 'fifo' })).status).toBe('error');
  }
  expect((await call('search', { pattern: 'outside' })).output).toBe('[No matches.]');
  expect([readdirSync(outside), readFileSync(links.file, 'utf8')]).toEqual([['secret'], 'outside']);
});

test('secrets in files are masked, also across a cut or over several lines', async () => {
  const secrets = { TOKEN: 'token-0123456789', KEY: 'first line of the key\nsecond line of the key' };
  const lines = [495, 1995].map((length) => 'x'.repeat(length - 7) + secrets.TOKEN);
  const { call } = await openWorkspace({
    secrets,
    files: { f: [...lines, secrets.KEY].join('\n'), [secrets.TOKEN]: '' },
  });
  for (const result of [
    await call('read', { path: 'f' }),
    await call('search', { pattern: '.' }),
    await call('list', {}),
  ]) {
    expect(result.output).toContain('[secret]');
    expect(result.output).not.toMatch(/token|of the key/);
  }
});

test('AGENTS.md is read as people save it, within bounds, and only from inside', async () => {
  const guidanceOf = async ({ host, session }: Awaited<ReturnType<typeof openWorkspace>>) =>
    (await host.describe(session)).guidance;
  const workspace = await openWorkspace();
  expect(await guidanceOf(workspace)).toBeUndefined();
  writeFiles(workspace.root, { 'AGENTS.md': '\uFEFF# Rules\r\n\r\nBe brief.\r\n' });
  expect(await guidanceOf(workspace)).toBe('# Rules\n\nBe brief.');
  writeFiles(workspace.root, { 'AGENTS.md': `x${'é'.repeat(1e6)}` });
  expect(await guidanceOf(workspace)).toMatch(/^xé{32767}\n\[AGENTS.md goes on/);
  const linked = await openWorkspace();
  symlinkSync(join(workspace.root, 'AGENTS.md'), join(linked.root, 'AGENTS.md'));
  expect(await guidanceOf(linked)).toBeUndefined();
});

test("an edit never undoes another task's that came in between", async () => {
  const { call, read, root } = await openWorkspace({ files: { file: 'one two' } });
  const edit = (word: string, hooks = {}) =>
    call('edit', { path: 'file', old_text: word, new_text: word.toUpperCase() }, hooks);
  const overtaken = await edit('one', { recordIntent: () => edit('two') });
  expect(overtaken).toMatchObject({ status: 'error', output: expect.stringContaining('Make it again') });
  expect([read('file'), readdirSync(root)]).toEqual(['one TWO', ['file']]);
});
