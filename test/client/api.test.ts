import sharp from 'sharp';
import { afterAll, expect, test } from 'vitest';
import { startStack } from '../support/stack.ts';
import { call, clientOf, holding, partWhere, scenes } from '../support/tasks.ts';

const { script, add } = scenes();
const stack = await startStack({ script });
const client = clientOf(stack);
afterAll(stack.stop);

test('a task is submitted once, waited for, decided, and its files are read', async () => {
  const ada = client.as('ada');
  const { input } = add(
    call('shell', { command: 'tr a-z A-Z < "in/a #1.txt" > out.txt; printf "caf\\351" >> in/latin1' }),
    'Done.',
  );
  const png = await sharp({ create: { width: 4, height: 4, channels: 3, background: 'red' } })
    .png()
    .toBuffer();
  const request = {
    input: [
      { type: 'text', text: input },
      { type: 'image', data: png.toString('base64') },
    ],
    workspace: { name: 'files' },
    permissions: { shell: 'ask' },
    metadata: { 'a&b': 'c=d' },
  };
  await ada.writeFile('files', 'in/a #1.txt', new Blob(['hello']));
  const { id } = await ada.submit(request, { idempotencyKey: 'once' });
  expect(await ada.submit(request, { idempotencyKey: 'once' })).toMatchObject({ id });

  const { decisions } = await ada.wait(id);
  await ada.decide(id, decisions[0].id, { approve: true });
  expect(await ada.wait(id)).toMatchObject({ phase: 'COMPLETED', output: 'Done.' });

  expect(await (await ada.readFile('files', 'out.txt')).text()).toBe('HELLO');
  expect((await ada.listFiles('files')).data.map(({ name }) => name)).toEqual(['in', 'out.txt']);
  expect(await ada.diff(id)).toContain('+HELLO');
  expect(Buffer.from(await (await ada.patch(id)).arrayBuffer()).toString('latin1')).toContain('+café');
  const [turn] = (await ada.history(id)).data;
  expect((await ada.image(id, turn.request.images[0].id)).type).toBe('image/png');
  expect((await ada.list({ phase: ['COMPLETED', 'FAILED'], metadata: request.metadata })).data).toMatchObject([{ id }]);
  await expect(client.as('bob').get(id)).rejects.toMatchObject({ status: 404 });
  expect(() => client.as('ada ')).toThrow('no space at either end');
});

test('messages are queued, withdrawn and resumed', async () => {
  const { id } = await client.submit({ input: add(holding('Hmm'), 'Next.').input });
  await partWhere(client, id, ({ partial }) => partial);
  await expect(client.send(id, 'Now')).rejects.toMatchObject({ status: 409, code: 'task_active' });
  for (const text of ['First', 'Second']) await client.send(id, text, { queue: true });
  await client.withdraw(id, (await client.queue(id)).data[0].id);
  await client.cancel(id);
  await client.wait(id);
  await client.resumeQueue(id);

  expect(await client.wait(id)).toMatchObject({ output: 'Next.' });
  expect((await client.turns(id)).data.at(-1).request.text).toBe('Second');
  expect((await client.models()).data).toMatchObject([{ id: 'scripted' }]);
  expect((await client.workers()).data).toHaveLength(1);
});
