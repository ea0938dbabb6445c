// npm run test:crash: the run in crashes.test.mjs, which takes minutes. SEED=N picks another one,
// and CONVERSATIONS=N and KILLS=N change its size. DATABASES=4 runs it on four, and adds a fifth halfway.
import { main, run } from '../../scripts/lib/shell.mjs';
import { buildWorker } from '../../scripts/lib/worker.ts';

await main(async () => {
  await buildWorker();
  await run(process.execPath, ['--test', '--test-reporter=spec', 'tests/crash/*.test.mjs']);
});
