import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { codeOf } from '../domain/errors.ts';

export const LOOPBACK = '127.0.0.1';

/** Below the ports that the system hands to outgoing connections, which could take ours during a restart. */
const QUIET_PORTS = [10_000, 32_000] as const;

export interface Reservation {
  port: number;
  release(): void;
}

const falseIfTaken = (error: unknown): false => {
  if (codeOf(error) === 'EADDRINUSE') return false;
  throw error;
};

export async function isFree(port: number, host = LOOPBACK): Promise<boolean> {
  const probe = createServer((socket) => socket.destroy()).listen(port, host);
  return once(probe, 'listening').then(() => once(probe.close(), 'close').then(() => true), falseIfTaken);
}

/**
 * A free TCP port, `wanted` if possible. The UDP port of the same number is held as a marker, so that no other stack
 * picks it while its server is still starting, or is down for a moment.
 */
export async function reservePort(wanted?: number): Promise<Reservation> {
  for (let port = wanted ?? randomInt(...QUIET_PORTS); ; port = randomInt(...QUIET_PORTS)) {
    const marker = createSocket('udp4').bind(port, LOOPBACK).unref();
    const marked = await once(marker, 'listening').then(() => true, falseIfTaken);
    if (marked && (await isFree(port))) return { port, release: () => marker.close() };
    marker.close();
  }
}
