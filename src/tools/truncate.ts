import { MAX_RESULT_BYTES, MAX_RESULT_LINES } from '../domain/limits.ts';

export interface Room {
  bytes: number;
  lines: number;
}

/** What a result's content may take, leaving some for the notices around it. */
export const ROOM: Room = { bytes: MAX_RESULT_BYTES - 1024, lines: MAX_RESULT_LINES - 10 };
export const HALF_ROOM: Room = { bytes: ROOM.bytes / 2, lines: ROOM.lines / 2 };

const NEWLINE = 10;
const continuesCharacter = (byte = 0) => (byte & 0xc0) === 0x80;

/** As much of the start as fits: whole lines if that wastes little, and always whole characters. */
export const startOf = (bytes: Buffer, room: Room): Buffer => fitting(bytes, room, cutStart);

/** The same, of the end. */
export const endOf = (bytes: Buffer, room: Room): Buffer => fitting(bytes, room, cutEnd);

/** A byte that is not UTF-8 is shown as a character of three. */
function fitting(bytes: Buffer, room: Room, cut: (bytes: Buffer, room: Room) => Buffer): Buffer {
  const part = cut(bytes, room);
  const fits = Buffer.byteLength(part.toString()) <= room.bytes;
  return fits ? part : cut(bytes, { ...room, bytes: Math.floor(room.bytes / 3) });
}

function cutStart(bytes: Buffer, room: Room): Buffer {
  let end = 0;
  for (let lines = 0; lines < room.lines && end < bytes.length; lines++) {
    end = bytes.indexOf(NEWLINE, end) + 1 || bytes.length;
  }
  if (end > room.bytes) {
    end = bytes.lastIndexOf(NEWLINE, room.bytes - 1) + 1;
    if (end < room.bytes / 2) end = room.bytes;
    for (let steps = 0; steps < 3 && continuesCharacter(bytes[end]); steps++) end--;
  }
  return bytes.subarray(0, end);
}

function cutEnd(bytes: Buffer, room: Room): Buffer {
  let start = bytes.length;
  for (let lines = 0; lines < room.lines && start > 0; lines++) {
    start = start > 1 ? bytes.lastIndexOf(NEWLINE, start - 2) + 1 : 0;
  }
  const earliest = bytes.length - room.bytes;
  if (start < earliest) {
    start = bytes.indexOf(NEWLINE, earliest - 1) + 1;
    if (start === 0 || bytes.length - start < room.bytes / 2) start = earliest;
    for (let steps = 0; steps < 3 && continuesCharacter(bytes[start]); steps++) start++;
  }
  return bytes.subarray(start);
}

export const withGap = (start: Buffer, omittedBytes: number, remedy: string, end: Buffer): string =>
  `${start.toString().replace(/\n?$/, '\n')}[${omittedBytes} bytes left out. ${remedy}]\n${end}`;

/** Fits any text into a tool result, keeping its start and end. `remedy` tells the model how to get the rest. */
export function truncateResult(text: string, remedy = 'Ask for less at a time to see them.'): string {
  const bytes = Buffer.from(text);
  if (startOf(bytes, { bytes: MAX_RESULT_BYTES, lines: MAX_RESULT_LINES }).length === bytes.length) return text;
  const [start, end] = [startOf(bytes, HALF_ROOM), endOf(bytes, HALF_ROOM)];
  return withGap(start, bytes.length - start.length - end.length, remedy, end);
}

export function cutLine(line: string, maxChars: number): string {
  return line.length > maxChars ? `${line.slice(0, maxChars).replace(/[\ud800-\udbff]$/, '')}… [line cut]` : line;
}

/** Collects lines for as long as they fit in a result. */
export class Page {
  readonly lines: string[] = [];
  #bytes = 0;

  /** False if the line did not fit. */
  add(line: string): boolean {
    this.#bytes += Buffer.byteLength(line) + 1;
    if (this.#bytes > ROOM.bytes || this.lines.length === ROOM.lines) return false;
    this.lines.push(line);
    return true;
  }

  text(notice?: string): string {
    return [...this.lines, ...(notice ? [`[${notice}]`] : [])].join('\n');
  }
}
