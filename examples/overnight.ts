// Gives one job to several repositories, and leaves a patch for each in the current folder.
// The tasks need nothing from this process: stop it once they have started, and run it again in the morning.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { lstatSync, openAsBlob } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { Holdfast, isActive, type Task } from 'holdfast/client';

const { HOLDFAST_URL = 'http://127.0.0.1:7700', HOLDFAST_API_KEY = '' } = process.env;
const holdfast = new Holdfast({ url: HOLDFAST_URL, apiKey: HOLDFAST_API_KEY });

const [job = '', ...repositories] = process.argv.slice(2);
if (repositories.length === 0) throw new Error('Usage: overnight.ts "the job" REPOSITORY...');

async function upload(repository: string, workspace: string): Promise<void> {
  const tracked = execFileSync('git', ['ls-files', '-z'], { cwd: repository, encoding: 'utf8', maxBuffer: Infinity });
  for (const path of tracked.split('\0')) {
    const file = join(repository, path);
    if (lstatSync(file, { throwIfNoEntry: false })?.isFile()) {
      await holdfast.writeFile(workspace, path, await openAsBlob(file));
    }
  }
}

/** The same job on the same repository finds the task that it started before. */
async function findOrStart(repository: string): Promise<Task> {
  const key = hash('sha256', JSON.stringify([job, repository])).slice(0, 8);
  const [earlier] = (await holdfast.list({ metadata: { overnight: key } })).data;
  if (earlier) return earlier;

  const name = `${basename(repository).replace(/\W/g, '-')}-${key}`;
  await upload(repository, name);
  return holdfast.submit({
    id: name,
    input: job,
    instructions:
      'Nobody is here to ask. Run what tests you can before you finish, and sum up your change in one line.',
    workspace: { name },
    permissions: { ask_user: 'deny', network: 'deny' },
    limits: { seconds: 8 * 3600, decision_seconds: 60 },
    metadata: { overnight: key },
  });
}

async function collect({ id }: Task): Promise<void> {
  for await (const event of holdfast.events(id)) {
    if ('task' in event && !isActive(event.task.phase)) break;
  }
  const { phase, output, error } = await holdfast.get(id);
  await writeFile(`${id}.patch`, (await holdfast.patch(id)).stream());
  console.log(`${id}.patch ${phase}: ${output ?? error?.message ?? ''}`);
  if (phase !== 'COMPLETED') process.exitCode = 1;
}

const tasks = await Promise.all(repositories.map((repository) => findOrStart(resolve(repository))));
console.log(`${tasks.length} tasks have started. You can stop this and come back.`);
await Promise.all(tasks.map(collect));
