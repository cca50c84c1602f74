import { execFile } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

export const run = promisify(execFile);

export const filesNamed = (name: string, folders: string[]): string[] =>
  folders.map((folder) => join(folder, name)).filter((path) => existsSync(path) && statSync(path).isFile());

export const onPath = (name: string): string[] =>
  filesNamed(name, process.env.PATH?.split(delimiter).filter(Boolean) ?? []);
