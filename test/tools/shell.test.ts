import { readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { MAX_LIVE_OUTPUT_CHARS, MAX_RESULT_BYTES, MAX_RESULT_LINES } from '../../src/domain/limits.ts';
import { processesIn } from '../support/scratch.ts';
import { until } from '../support/wait.ts';
import { filesUnder, openWorkspace, waitFor, writeFiles } from '../support/workspace.ts';

describe.each(['auto', 'external'] as const)('with the sandbox set to %s', (sandbox) => {
  /** A stubborn process that has left its group, and that the test can find by its name. */
  const stubborn = (name: string) =>
    `setsid bash -c 'trap "" TERM; touch stubborn; sleep 600; :' ${name} >/dev/null 2>&1 & ${waitFor('stubborn')}`;

  test('tells output, exit codes and signals apart', async () => {
    const { call } = await openWorkspace({ sandbox });
    const shell = (command: string) => call('shell', { command });
    expect(await shell('echo out; echo err >&2')).toEqual({ status: 'ok', output: 'out\nerr\n' });
    expect(await shell('printf half; exit 124')).toEqual({ status: 'error', output: 'half\n[Exit code 124.]' });
    expect((await shell('kill -KILL $$')).output).toContain('killed by SIGKILL');
    expect((await shell('true\nnope')).output).toContain('line 2: nope: command not found');
    expect((await shell('if then')).status).toBe('error');
    expect((await shell('set -eu; false; echo reached')).output).toBe('[Exit code 1.]');
    expect((await shell(`wc -c <<'END'\n${'x'.repeat(300_000)}\nEND`)).output.trim()).toBe('300001');
  });

  test('never waits for input, and git commits at once', async () => {
    const { sh } = await openWorkspace({ sandbox });
    expect(await sh('cat; read -r line </dev/tty; echo went on')).toContain('went on');
    expect(await sh('git init -q && touch a && git add a && git commit')).toContain('empty commit message');
    expect(await sh('git commit -qm first && git log --format="%s by %an"')).toBe('first by Holdfast\n');
  });

  test('returns when the command does, and ends what it left running', async () => {
    const { sh, dataDir } = await openWorkspace({ sandbox });
    expect(await sh(`${stubborn(`${dataDir}/left`)}; sleep 600 & echo done`)).toMatch(/^done\n.*set background/);
    await until(() => processesIn(`${dataDir}/left`).length === 0, 'the leftover to end');
  });

  test('a timeout ends a tree that ignores TERM', async () => {
    const { call, dataDir } = await openWorkspace({ sandbox });
    const command = `trap '' TERM; ${stubborn(`${dataDir}/left`)}; sleep 600`;
    expect(await call('shell', { command, timeout_s: 1 })).toEqual({
      status: 'error',
      output: expect.stringContaining('Timed out after 1 s'),
    });
    await until(() => processesIn(`${dataDir}/left`).length === 0, 'the tree to end');
  });

  test('abandoning lets a command clean up, ends its tree and keeps its output', async () => {
    const { request, run, otherHost, dataDir, read } = await openWorkspace({ sandbox });
    const tidy = `trap 'echo tidy >note; exit' TERM; echo ready; while :; do sleep 0.05; done`;
    const call = request('shell', { command: `${stubborn(`${dataDir}/left`)}; (${tidy})` });
    let seen = '';
    const running = run(call, { output: (text) => (seen += text) });
    await until(() => seen, 'output');
    expect(processesIn(`${dataDir}/left`)).not.toEqual([]);
    const result = await otherHost().abandon(call);
    expect(result.status).toBe('cancelled');
    expect(result.output).toMatch(/^ready\n/);
    expect((await running).status).toBe('cancelled');
    expect(read('note')).toBe('tidy\n');
    await until(() => processesIn(`${dataDir}/left`).length === 0, 'the tree to end');
  });

  test('keeps the directory, variables and home between commands and turns', async () => {
    const { sh, nextTurn, root } = await openWorkspace({ sandbox, env: { GIVEN: 'a b', DROPPED: '1' } });
    await sh(
      `mkdir 'a dir'; cd 'a dir'; export ODD=$'1\\n"$x"=é' PATH=$PATH:/more; unset DROPPED; echo h >~/h; exit 3`,
    );
    await sh('trap "echo mine" EXIT; export LATE=1; echo t >"$(dirname "$(mktemp -u)")/t"');
    await nextTurn();
    const shown = await sh(
      'basename "$PWD"; printenv GIVEN ODD LATE DROPPED; basename "$PATH"; cat ~/h "$(dirname "$(mktemp -u)")/t"',
    );
    expect(shown).toBe('a dir\na b\n1\n"$x"=é\n1\nmore\nh\nt\n');
    rmSync(join(root, 'a dir'), { recursive: true });
    expect(await sh('true')).toContain('a dir is gone');
  });

  test('secrets reach the command, but neither its output nor the disk', async () => {
    const secrets = { TOKEN: 'tok&en/12*34-secret', KEY: 'first line of the key\nsecond line of the key' };
    const { call, sh, dataDir, root } = await openWorkspace({ sandbox, secrets });
    let live = '';
    const command = `printf "a %s" "\${TOKEN:0:5}"; ${waitFor('go')}
      echo "\${TOKEN:5} b"; echo "$KEY" | tail -1; export URL="https://$TOKEN@host"; printf tok`;
    const running = call('shell', { command }, { output: (text) => (live += text) });
    await until(() => live, 'output');
    expect(live).toBe('a ');
    for (const pid of processesIn(dataDir)) {
      expect(
        await until(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'), 'its name', 50).catch(() => ''),
      ).not.toContain(secrets.TOKEN);
    }
    writeFiles(root, { go: '' });
    expect((await running).output).toBe('a [secret] b\n[secret]\ntok');
    expect(live).toBe('a [secret] b\n[secret]\ntok');
    expect(await sh('[ "$URL" = "https://$TOKEN@host" ] && echo kept')).toBe('kept\n');
    await sh('env; set');
    const own = filesUnder(join(dataDir, 'tasks'));
    expect(own.filter((file) => /34-secret|line of the key/.test(readFileSync(file, 'latin1')))).toEqual([]);
  });
});

test('a flood keeps its start and end, and bounds the result, the live output and the disk', async () => {
  const { call, dataDir } = await openWorkspace();
  let live = 0;
  const command = 'echo first; yes | head -c 100M; echo last';
  const { output } = await call('shell', { command }, { output: (text) => (live += text.length) });
  expect(output).toMatch(/^first\n(y\n)+\[1048\d{5} bytes left out.*\]\n(y\n)+last\n$/);
  expect(output.split('\n').length).toBeLessThanOrEqual(MAX_RESULT_LINES);
  expect(live).toBe(MAX_LIVE_OUTPUT_CHARS);
  expect(filesUnder(join(dataDir, 'tasks')).reduce((sum, file) => sum + statSync(file).size, 0)).toBeLessThan(5e6);
});

test('the notice in a cut result leads to the rest', async () => {
  const { call, sh } = await openWorkspace();
  const [, before, id, offset] = /(\d+)\n\[.*id "(\w+)".*offset (\d+)/.exec(await sh('seq 20000')) ?? [];
  const { output } = await call('job', { id, action: 'output', offset: Number(offset) });
  expect(output.split('\n')[1]).toBe(String(Number(before) + 1));
  expect(output).toMatch(/Go on with offset \d+/);
});

test('odd bytes and split characters come through', async () => {
  const { call, sh, root } = await openWorkspace();
  const pieces: string[] = [];
  const command = `printf 'a\\0b\\xff \\xf0\\x9f'; ${waitFor('go')}; printf '\\x98\\x80'`;
  const running = call('shell', { command }, { output: (text) => pieces.push(text) });
  await until(() => pieces.length, 'output');
  writeFiles(root, { go: '' });
  expect((await running).output).toBe('a\0b\uFFFD 😀');
  expect(pieces).toEqual(['a\0b\uFFFD ', '😀']);

  expect(await sh(`printf x; yes 😀 | head -n 50000 | tr -d '\\n'; printf y`)).toMatch(/^x😀+\n\[.*\]\n😀+y$/u);
  expect(Buffer.byteLength(await sh(`head -c 40000 /dev/zero | tr '\\0' '\\377'`))).toBeLessThan(MAX_RESULT_BYTES);
});
