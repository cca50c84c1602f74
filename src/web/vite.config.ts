import { defineConfig } from 'vite';

export default defineConfig({
  root: import.meta.dirname,
  base: './',
  build: {
    outDir: '../../dist/web',
    emptyOutDir: true,
    // The Content-Security-Policy takes no fonts from data: URLs.
    assetsInlineLimit: 0,
    // Otherwise a busy machine gets advice on profiling the build.
    rolldownOptions: { checks: { bundlerTimings: false } },
    license: { fileName: 'licenses.md' },
  },
  server: { proxy: { '/v1': process.env.HOLDFAST_URL ?? 'http://127.0.0.1:7700' } },
});
