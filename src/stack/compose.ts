import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { assets } from '../runtime/assets.ts';

/** The `--name=value` flags that temporal-dev.yml gives a server. */
export function flagsOf(service: 'temporal' | 'postgres'): string[] {
  const command: string[] = parse(readFileSync(assets.composeFile, 'utf8')).services[service].command;
  return command.filter((word) => word.startsWith('--'));
}
