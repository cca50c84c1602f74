import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { reservePort } from '../../src/stack/ports.ts';
import { postgresUrl, preparePostgres } from '../../src/stack/postgres.ts';
import { makeScratch, removeScratch } from '../support/scratch.ts';
import { Controlled } from '../support/servers.ts';
import { query } from '../support/shared-servers.ts';

test.runIf(process.getuid() === 0)(
  'Postgres runs in a private folder of root where user namespaces are forbidden, and its data opens either way',
  async () => {
    const folder = makeScratch('root');
    const { port, release } = await reservePort();
    onTestFinished(async () => {
      vi.unstubAllEnvs();
      await removeScratch(folder);
      release();
    });
    writeFileSync(join(folder, 'unshare'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
    const paths = { allowed: process.env.PATH, forbidden: folder + delimiter + process.env.PATH };
    const place = { folder, port, password: 'password' };

    async function visit(namespaces) {
      vi.stubEnv('PATH', paths[namespaces]);
      const server = await new Controlled(await preparePostgres(place, () => {}), []).start();
      await query(postgresUrl(place), 'create table if not exists visits (namespaces text)');
      await query(postgresUrl(place), 'insert into visits values ($1)', [namespaces]);
      const visits = await query(postgresUrl(place), 'select namespaces from visits');
      await server.kill('SIGINT');
      return visits.map((row) => row.namespaces);
    }

    await visit('forbidden');
    await visit('allowed');
    expect(await visit('forbidden')).toEqual(['forbidden', 'allowed', 'forbidden']);
  },
);
