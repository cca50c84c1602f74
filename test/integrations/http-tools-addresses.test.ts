import { expect, test, vi } from 'vitest';
import { isPublicAddress, Reach } from '../../src/outbound/addresses.ts';
import { Sender } from '../../src/outbound/sender.ts';
import { reply, startReceiver } from '../support/receiver.ts';

// Every name leads to this test's own listeners.
vi.mock('node:dns', () => ({ lookup: (_name, _options, done) => done(null, [{ address: '127.0.0.1', family: 4 }]) }));

const words = (text: string) => text.trim().split(/\s+/);

test('only globally routed addresses are public', () => {
  const open = words(`1.1.1.1 9.255.255.255 11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
    2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808`);
  const closed = words(`0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.0.7 172.31.255.255 192.168.1.1 198.19.0.1
    224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a00:1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::
    2001::1 2001:db8::1 fc00::1 fd12::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1 nonsense`);
  expect([...open, ...closed].filter(isPublicAddress)).toEqual(open);
});

test('allow_private_urls takes hosts, hosts with ports and ranges', () => {
  const reach = new Reach(['Billing.internal', 'crm.internal:443', '10.1.0.0/16', 'fd00::/64', '[::1]:81', 'fd01::5']);
  const permits = (url: string, address: string) => reach.permits(new URL(url), address);
  expect(permits('http://billing.internal.:9/', '192.168.0.1')).toBe(true);
  expect(permits('http://x.billing.internal/', '192.168.0.1')).toBe(false);
  expect(permits('https://crm.internal/', '192.168.0.1')).toBe(true);
  expect(permits('http://crm.internal/', '192.168.0.1')).toBe(false);
  expect(['10.1.9.9', '10.2.0.0', 'fd00::9', 'fd01::5', 'fd01::6'].map((at) => permits('http://a.test/', at))).toEqual([
    true,
    false,
    true,
    true,
    false,
  ]);
  expect([permits('http://a.test:81/', '::1'), permits('http://a.test:82/', '::1')]).toEqual([true, false]);
});

test('a private address is seen in a URL however it is spelt', () => {
  const ruledOut = (host: string) => new Reach([]).rulesOut(new URL(`http://${host}/`));
  const hosts = words('127.1 2130706433 0x7f.0.0.1 0 [::1] [::ffff:127.0.0.1] LOCALHOST. a.localhost a.test@10.0.0.1');
  expect([...hosts, 'example.com', 'notlocalhost', '1.1.1.1'].filter(ruledOut)).toEqual(hosts);
});

const SECRET = `whsec_${btoa('a secret of some length')}`;
const message = (url: string) => ({ url, id: 'one', json: '{}', timeoutSeconds: 30 });
const refusal = { sent: false, reason: expect.stringContaining('allow_private_urls') };

test('a name is judged by the address that it resolves to', async () => {
  const receiver = await startReceiver(reply(200));
  const post = (allowed: string[]) => new Sender(SECRET, allowed).post(message(`http://shop.test:${receiver.port}/`));
  expect(await post([])).toEqual(refusal);
  expect(await post([`shop.test:${receiver.port + 1}`])).toEqual(refusal);
  expect(receiver.requests).toHaveLength(0);
  for (const entry of ['shop.test', `127.0.0.1:${receiver.port}`, '127.0.0.0/8']) {
    expect(await post([entry])).toMatchObject({ status: 200 });
  }
});

test("a trusted URL's open connection is no way in for a caller's", async () => {
  const receiver = await startReceiver(reply(200));
  const sender = new Sender(SECRET, []);
  expect(await sender.post({ ...message(receiver.url), trusted: true })).toMatchObject({ status: 200 });
  expect(await sender.post(message(receiver.url))).toEqual(refusal);
  expect(receiver.requests).toHaveLength(1);
});

test('nothing is sent unsigned', async () => {
  const receiver = await startReceiver(reply(200));
  const sender = new Sender(undefined, ['127.0.0.1']);
  expect(sender.objection(receiver.url)).toContain('HOLDFAST_SIGNING_SECRET');
  expect(await sender.post(message(receiver.url))).toEqual({ sent: false, reason: sender.objection(receiver.url) });
  expect(receiver.requests).toHaveLength(0);
});
