/** For each built-in tool, the arguments that tell a person what a call works on. */
export const SUBJECT_ARGUMENTS = new Map<string, string[]>([
  ['shell', ['command']],
  ['job', ['action', 'id']],
  ['read', ['path']],
  ['write', ['path']],
  ['edit', ['path']],
  ['list', ['path', 'glob']],
  ['search', ['pattern', 'path', 'glob']],
  ['spawn_agent', ['task']],
  ['ask_user', []],
]);
