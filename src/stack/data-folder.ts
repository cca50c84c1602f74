import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HoldfastError } from '../domain/errors.ts';
import { readIfPresent } from '../runtime/files.ts';
import { tryLock } from './lock.ts';

const MAX_LOG_BYTES = 20 * 1024 * 1024;

interface Secrets {
  apiKey: string;
  signingSecret: string;
  postgresPassword: string;
}

export type Ports = Partial<Record<'postgres' | 'temporal' | 'temporalUi', number>>;

/** The part of the data folder that belongs to the embedded stack. Whoever has one of these holds its lock. */
export class DataFolder {
  /** The two databases and the secrets, which only the user may read. */
  readonly servers: string;
  readonly logs: string;
  readonly pids: string;
  readonly unlock: () => void;

  constructor(dataDir: string) {
    this.servers = join(dataDir, 'stack');
    this.logs = join(dataDir, 'logs');
    this.pids = join(this.servers, 'pids');
    if (mkdirSync(dataDir, { recursive: true, mode: 0o700 })) writeFileSync(join(dataDir, '.gitignore'), '*\n');
    for (const folder of [this.servers, this.logs]) mkdirSync(folder, { recursive: true, mode: 0o700 });

    const lock = join(this.servers, 'lock');
    const unlock = tryLock(lock);
    if (!unlock) {
      const remedy = 'Stop it, or give this one its own HOLDFAST_DATA and HOLDFAST_PORT.';
      throw new HoldfastError(
        'data_locked',
        `A stack (pid ${readIfPresent(lock)}) is already running on ${dataDir}. ${remedy}`,
      );
    }
    writeFileSync(lock, String(process.pid));
    this.unlock = unlock;
  }

  /** Made at the first start. */
  secrets(): Secrets {
    return (
      this.#read<Secrets>('secrets.json') ??
      this.#save('secrets.json', {
        apiKey: `hf_${randomBytes(24).toString('hex')}`,
        signingSecret: `whsec_${randomBytes(32).toString('base64')}`,
        postgresPassword: randomBytes(24).toString('hex'),
      })
    );
  }

  /** Kept so that links and scripts still work after a restart. */
  get ports(): Ports {
    return this.#read<Ports>('ports.json') ?? {};
  }

  set ports(ports: Ports) {
    this.#save('ports.json', ports);
  }

  /** Appends lines to `logs/<name>.log`, keeping one older file. */
  logWriter(name: string): (line: string) => void {
    const path = join(this.logs, `${name}.log`);
    let bytes = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    return (line) => {
      try {
        appendFileSync(path, `${line}\n`);
        bytes += line.length + 1;
        if (bytes < MAX_LOG_BYTES) return;
        bytes = 0;
        renameSync(path, `${path}.1`);
      } catch {
        // A log that cannot be written is no reason to take the stack down.
      }
    };
  }

  #read<T>(name: string): T | undefined {
    const path = join(this.servers, name);
    const text = readIfPresent(path);
    try {
      return text === undefined ? undefined : JSON.parse(text);
    } catch {
      throw new HoldfastError('data_damaged', `${path} is not valid JSON. Repair it, or restore it from a backup.`);
    }
  }

  #save<T>(name: string, value: T): T {
    const path = join(this.servers, name);
    writeFileSync(`${path}.new`, JSON.stringify(value, null, 2), { mode: 0o600, flush: true });
    renameSync(`${path}.new`, path);
    return value;
  }
}
