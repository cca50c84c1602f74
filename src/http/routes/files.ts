import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { Refusal } from '../../domain/errors.ts';
import { MAX_UPLOAD_BYTES } from '../../domain/limits.ts';
import type { WorkspaceRef } from '../../domain/tools.ts';
import { FileEntry, page } from '../../domain/views.ts';
import { getTask } from '../../store/tasks.ts';
import { markMade, wasMade } from '../../store/workspaces.ts';
import { diffWorkspace } from '../../workspace/diff.ts';
import { openEntry, putFile, uploadTooLarge } from '../../workspace/files.ts';
import { makeWorkspace, workspaceFolder } from '../../workspace/folders.ts';
import { pageOf, paging } from '../paging.ts';
import { type Call, route } from '../route.ts';

async function workspaceOf({ services, param, owner }: Call) {
  const workspace: WorkspaceRef = { name: param('name'), mode: 'server', owner };
  const root = workspaceFolder(services.dataDir, workspace);
  return { workspace, root, exists: await wasMade(services.database.pool, workspace) };
}

export const fileRoutes = [
  route({
    method: 'get',
    path: '/v1/workspaces/:name/files{/*path}',
    summary: "A file's bytes, or a folder's entries as JSON",
    query: z.strictObject(paging(1000, 10_000)),
    answer: ['application/octet-stream', page(FileEntry)],
    async handle(call) {
      const { workspace, root, exists } = await workspaceOf(call);
      if (!exists)
        throw new Refusal(
          404,
          'workspace_not_found',
          `There is no workspace "${workspace.name}". Putting a file there makes it.`,
        );
      const entry = await openEntry(root, call.param('path') || '.');
      if (entry.type === 'directory') {
        const { cursor = 0, limit } = call.query;
        const end = cursor + limit;
        return pageOf(entry.entries.slice(cursor, end), end < entry.entries.length ? end : undefined);
      }
      // Never a type that a browser would run: the console shares this origin.
      call.response.writeHead(200, { 'Content-Type': 'application/octet-stream', 'Content-Length': entry.size });
      return pipeline(entry.stream, call.response);
    },
  }),
  route({
    method: 'put',
    path: '/v1/workspaces/:name/files/*path',
    summary: 'Write a file from the raw body, making the workspace and its folders as needed',
    upload: 'application/octet-stream',
    answer: FileEntry,
    async handle(call) {
      const { services, request } = call;
      if (Number(request.get('Content-Length')) > MAX_UPLOAD_BYTES) {
        call.response.setHeader('Connection', 'close');
        throw uploadTooLarge();
      }
      const { workspace, root, exists } = await workspaceOf(call);
      if (!exists) {
        await makeWorkspace(services.dataDir, workspace);
        await markMade(services.database.pool, workspace);
      }
      return putFile(root, call.param('path'), request);
    },
  }),
  route({
    method: 'get',
    path: '/v1/tasks/:id/diff',
    summary: 'What the task changed in its workspace, as a patch',
    answer: 'text/plain',
    async handle({ services, task, response }) {
      const { uid, workspace } = (await getTask(services.database.pool, task)).settings;
      if (!workspace) throw new Refusal(409, 'no_workspace', 'The task has no workspace, so it has changed no files.');
      if (workspace.mode === 'local')
        return response.type('text/plain').send(await services.relay.diff(workspace, uid));
      const patch = await diffWorkspace(services.dataDir, { task_uid: uid, workspace });
      await pipeline(patch, response.type('text/plain'));
    },
  }),
];
