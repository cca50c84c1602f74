// A support agent that looks up orders by itself, and refunds one only when you approve.
import { createInterface } from 'node:readline/promises';
import { Holdfast } from 'holdfast/client';
import { openShop } from './shop.ts';

const { HOLDFAST_URL = 'http://127.0.0.1:7700', HOLDFAST_API_KEY = '', HOLDFAST_SIGNING_SECRET } = process.env;
if (!HOLDFAST_SIGNING_SECRET) throw new Error('Set HOLDFAST_SIGNING_SECRET to the secret that the service has.');

const holdfast = new Holdfast({ url: HOLDFAST_URL, apiKey: HOLDFAST_API_KEY, owner: 'customer-1' });
const shop = await openShop(HOLDFAST_SIGNING_SECRET);

const { id } = await holdfast.submit({
  input: process.argv[2] ?? 'My teapot arrived broken. Can I have my money back?',
  instructions: "You are a tea shop's support agent. Look up the customer's orders, and refund damaged goods.",
  workspace: false,
  tools: [
    {
      name: 'list_orders',
      description: "Lists the customer's orders.",
      parameters: { type: 'object', properties: {} },
      url: shop.url,
      repeatable: true,
    },
    {
      // Not repeatable, so no crash can send it twice.
      name: 'refund',
      description: 'Refunds an order in full.',
      parameters: { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] },
      url: shop.url,
    },
  ],
  permissions: { '*': 'deny', list_orders: 'allow', refund: 'ask' },
});

const terminal = createInterface({ input: process.stdin, output: process.stdout });
let task = await holdfast.wait(id);
while (task.decisions[0]) {
  const decision = task.decisions[0];
  const reply = await terminal.question(`Approve ${decision.name} ${JSON.stringify(decision.arguments)}? [y/N] `);
  await holdfast.decide(id, decision.id, { approve: /^y/i.test(reply) });
  task = await holdfast.wait(id);
}
terminal.close();
shop.close();

console.log(task.output ?? task.error?.message);
if (task.phase !== 'COMPLETED') process.exitCode = 1;
