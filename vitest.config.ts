import { defineConfig } from 'vitest/config';

const BROWSER_TESTS = 'test/browser/**/*.test.ts';
const SLOW_TESTS = 'test/**/*.slow.test.ts';
const INSTALL_TESTS = 'test/install/**/*.test.ts';

// Tests wait on conditions, so these only bound a failure on a loaded machine.
const TIMEOUTS = { testTimeout: 90_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    // Tests mostly wait for other processes, so more files than cores can run at once.
    maxWorkers: 3,
    projects: [
      { name: 'main', include: ['test/**/*.test.ts'], exclude: [SLOW_TESTS, BROWSER_TESTS, INSTALL_TESTS] },
      { name: 'browser', include: [BROWSER_TESTS] },
      { name: 'slow', include: [SLOW_TESTS] },
      { name: 'install', include: [INSTALL_TESTS] },
    ].map((project) => ({ test: { ...TIMEOUTS, ...project } })),
  },
});
