#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { assets } from '../runtime/assets.ts';
import { runMain } from '../runtime/main.ts';
import { addToPath, sandboxProgramLinks } from '../runtime/program-cache.ts';
import { registerServeCommands } from './serve-commands.ts';
import { registerTaskCommands } from './task-commands.ts';

const { version, description } = JSON.parse(readFileSync(assets.manifest, 'utf8'));
const program = new Command('holdfast').description(description).version(version);

registerTaskCommands(program);
registerServeCommands(program);
addToPath(sandboxProgramLinks());
runMain(() => program.parseAsync());
