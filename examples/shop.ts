// The shop's side of the support agent: two HTTP tools over a list of orders.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

interface ToolCall {
  name: string;
  arguments: { order?: string };
  owner: string;
}

const orders = [
  { id: 'A-1', customer: 'customer-1', item: 'Teapot', dollars: 40, refunded: false },
  { id: 'A-2', customer: 'customer-1', item: 'Green tea', dollars: 12, refunded: false },
  { id: 'B-1', customer: 'customer-2', item: 'Kettle', dollars: 65, refunded: false },
];

function answer({ name, arguments: args, owner }: ToolCall): [status: number, body: string] {
  // The owner comes from the task, so the model cannot talk its way into another customer's orders.
  const own = orders.filter(({ customer }) => customer === owner);
  if (name === 'list_orders') return [200, JSON.stringify(own)];

  const order = own.find(({ id }) => id === args.order);
  if (!order) return [404, 'This customer has no such order.'];
  if (order.refunded) return [409, 'That order was refunded before.'];
  order.refunded = true;
  console.log(`Shop: refunded $${order.dollars} for ${order.id}.`);
  return [200, `Refunded $${order.dollars}.`];
}

export async function openShop(signingSecret: string): Promise<{ url: string; close(): void }> {
  const signatures = new Webhook(signingSecret);
  const server = createServer(async (request, response) => {
    try {
      const call = signatures.verify(await text(request), request.headers as Record<string, string>);
      const [status, body] = answer(call as ToolCall);
      response.writeHead(status).end(body);
    } catch (error) {
      response.writeHead(400).end(String(error));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close() };
}
