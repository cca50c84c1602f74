// Which addresses a URL that a caller gave may lead to.
import { BlockList, isIP, isIPv6 } from 'node:net';

const familyOf = (address: string) => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** An IPv4 range also holds its addresses' IPv4-mapped forms. */
function within(cidrs: string[]): (address: string) => boolean {
  const ranges = new BlockList();
  for (const [network = '', bits] of cidrs.map((cidr) => cidr.split('/'))) {
    ranges.addSubnet(network, Number(bits), familyOf(network));
  }
  return (address) => ranges.check(address, familyOf(address));
}

const RESERVED_V4 = [
  '0.0.0.0/8',
  '10.0.0.0/8',
  '100.64.0.0/10',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '172.16.0.0/12',
  '192.0.0.0/24',
  '192.0.2.0/24',
  '192.88.99.0/24',
  '192.168.0.0/16',
  '198.18.0.0/15',
  '198.51.100.0/24',
  '203.0.113.0/24',
  '224.0.0.0/3',
  // Azure's platform services, which stand outside the reserved ranges.
  '168.63.129.16/32',
];
const RESERVED_V6 = ['2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20'];

/** A network without IPv4 reaches those addresses through NAT64, under this prefix. */
const NAT64 = '64:ff9b::';
const throughNat64 = (cidr: string): string => NAT64 + cidr.replace(/\d+$/, (bits) => String(96 + Number(bits)));

const isUnicast = within(['0.0.0.0/0', '2000::/3', `${NAT64}/96`]);
const isReserved = within([...RESERVED_V4, ...RESERVED_V4.map(throughNat64), ...RESERVED_V6]);

export const isPublicAddress = (address: string): boolean => isUnicast(address) && !isReserved(address);

/** As a URL spells it, without a final dot. */
const canonical = (host: string): string =>
  new URL(`http://${isIPv6(host) ? `[${host}]` : host}`).hostname.replace(/\.$/, '');

const portOf = ({ port, protocol }: URL): string => port || (protocol === 'https:' ? '443' : '80');

/** Public addresses, and what `allow_private_urls` adds to them. */
export class Reach {
  readonly #inRange: (address: string) => boolean;
  readonly #hosts: { host: string; port?: string }[];

  constructor(allowed: string[]) {
    this.#inRange = within(allowed.filter((entry) => entry.includes('/')));
    this.#hosts = allowed
      .filter((entry) => !entry.includes('/'))
      .map((entry) => ({ host: canonical(entry), port: isIPv6(entry) ? undefined : /:(\d+)$/.exec(entry)?.[1] }));
  }

  /** `address` is one that the URL's host resolves to. */
  permits(url: URL, address: string): boolean {
    if (isPublicAddress(address) || this.#inRange(address)) return true;
    const names = [url.hostname, address.replace(/%.*/, '')].map(canonical);
    return this.#hosts.some(({ host, port = portOf(url) }) => names.includes(host) && port === portOf(url));
  }

  /** Whether the URL itself shows, with no look-up, that it leads nowhere permitted. */
  rulesOut(url: URL): boolean {
    const host = canonical(url.hostname).replace(/^\[|\]$/g, '');
    if (isIP(host)) return !this.permits(url, host);
    return /(^|\.)localhost$/.test(host) && !['127.0.0.1', '::1'].some((address) => this.permits(url, address));
  }
}

export const outOfReach = ({ host }: URL): string =>
  `${host} is not a public address. To permit it, add it to allow_private_urls in the configuration.`;
