import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import type { Stack } from './stack.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export function launchChromium() {
  const candidates = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath = candidates.find(existsSync);
  if (!executablePath) throw new Error(`None of ${NAMES.join(', ')} is on PATH. On Debian: apt-get install chromium`);
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export const loginLink = (stack: Stack) => `${stack.url}/#key=${stack.apiKey}`;
