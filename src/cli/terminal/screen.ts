import wrapAnsi from 'wrap-ansi';

const { stdout, stderr } = process;

/**
 * Settled output scrolls away for good. Below it, a terminal has a live area for what may still change or be
 * withdrawn. That area never outgrows the window, since what has scrolled off cannot be erased.
 */
export class Screen {
  readonly isLive = Boolean(stderr.isTTY) && process.env.TERM !== 'dumb';
  #liveRows = 0;

  progress(text: string): void {
    this.clear();
    stderr.write(`${text}\n`);
  }

  result(text: string): void {
    this.clear();
    stdout.write(`${text}\n`);
  }

  live(text: string): void {
    const height = Math.max(1, (stderr.rows || 24) - 2);
    const width = Math.max(2, stderr.columns || 80);
    const tail = text.split('\n').slice(-height).join('\n').replaceAll('\t', '    ');
    const rows = wrapAnsi(tail, width - 1, { hard: true, trim: false, wordWrap: false })
      .split('\n')
      .slice(-height);
    // With the terminal's own wrapping off, a line takes one row even if its width was misjudged.
    stderr.write(`${this.#toTop()}\x1b[?7l${rows.map((row) => `\x1b[K${row}\n`).join('')}\x1b[?7h\x1b[J`);
    this.#liveRows = rows.length;
  }

  clear(): void {
    if (this.#liveRows > 0) stderr.write(`${this.#toTop()}\x1b[J`);
    this.#liveRows = 0;
  }

  #toTop(): string {
    return this.#liveRows > 0 ? `\x1b[${this.#liveRows}F` : '';
  }
}
