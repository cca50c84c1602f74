import { expect, test } from 'vitest';
import { judge, withDefaults } from '../../src/domain/permissions.ts';

const shell = { name: 'shell', source: 'workspace' };
const isolated = { mode: 'isolated' };
const network = { network: true };

test.each([
  ['a sandboxed command', shell, {}, {}, isolated, 'allow'],
  ['the network', shell, network, {}, isolated, 'ask'],
  ['the network when only shell is allowed', shell, network, { shell: 'allow' }, isolated, 'ask'],
  ['the network when everything is allowed', shell, network, { '*': 'allow' }, isolated, 'allow'],
  ['a denied network', shell, network, { network: 'deny' }, isolated, 'deny'],
  [
    'a command without a sandbox, whatever is allowed',
    shell,
    {},
    { '*': 'allow' },
    { mode: 'none', reason: 'x' },
    'ask',
  ],
  [
    'a network that cannot be isolated',
    shell,
    network,
    { network: 'allow' },
    { ...isolated, network_problem: 'x' },
    'ask',
  ],
  ["a command in the operator's own sandbox", shell, {}, {}, { mode: 'external' }, 'allow'],
  ['an MCP tool', { name: 'mcp__a__b', source: 'mcp' }, {}, {}, isolated, 'ask'],
  ['a read-only MCP tool', { name: 'mcp__a__b', source: 'mcp', read_only: true }, {}, {}, isolated, 'allow'],
  [
    'a tool named like a member of every object',
    { name: 'constructor', source: 'http' },
    {},
    { '*': 'ask' },
    isolated,
    'ask',
  ],
])('%s', (_, tool, args, permissions, sandbox, expected) => {
  expect(judge(tool, args, permissions, sandbox).permission).toBe(expected);
});

test("a task's * tightens the defaults and never loosens a named one", () => {
  expect(withDefaults({ shell: 'allow', write: 'deny' }, { '*': 'ask' })).toEqual({ write: 'deny', '*': 'ask' });
  expect(withDefaults({ shell: 'ask' }, { '*': 'allow' })).toEqual({ shell: 'ask', '*': 'allow' });
});
