// npm test: lints, types, native tests and end-to-end tests.
// npm test -- PATTERN...: only the end-to-end files whose path under tests/e2e/ holds one of the patterns.
import fs from 'node:fs';
import os from 'node:os';
import { finished } from 'node:stream/promises';
import { run as runTests } from 'node:test';
import { spec } from 'node:test/reporters';
import { parseArgs } from 'node:util';
import { ensureBrowser, HOW_TO_GET_A_BROWSER } from './lib/browser.ts';
import { type Check, javaScriptChecks, runChecks, rustChecks, WORKER_CRATES } from './lib/checks.ts';
import { Failure, inProject, main, step } from './lib/shell.mjs';
import { buildWorker } from './lib/worker.ts';

const E2E_DIR = 'tests/e2e';
// A file waits for about a third of its time, and more than eight at once gain little.
const FILES_AT_ONCE = Math.min(Math.ceil(os.availableParallelism() * 1.5), 8);
/** These have the longest files. They start first, so that none is left to run alone at the end. */
const SLOW_FOLDERS = /^(dashboard|deploy|docs|examples|rust|worker)\b/;
const NATIVE_TESTS: Check = ['Native tests', 'cargo', ['test', '--quiet', '--locked', ...WORKER_CRATES]];

await main(async () => {
  const patterns = parseArgs({ allowPositionals: true }).positionals;
  const files = endToEndFiles(patterns);
  if (patterns.length > 0) return testEndToEnd(files, { quick: true });

  // The compilers take the time that the end-to-end tests leave, and no more.
  const lints = [...javaScriptChecks(), ...(await rustChecks())];
  const results = await Promise.allSettled([
    runChecks([NATIVE_TESTS].map(inTheBackground)),
    runChecks(lints.map(inTheBackground)),
    testEndToEnd(files, { quick: false }),
  ]);
  const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
  if (errors.length > 0)
    throw errors.find((it) => !(it instanceof Failure)) ?? new Failure(errors.map((it) => it.message).join('\n'));
});

/** Each is compiled once here, and keeping the state for an incremental build takes a third longer. */
function inTheBackground([title, command, args]: Check): Check {
  return [title, 'nice', ['-n', '19', 'env', 'CARGO_INCREMENTAL=0', 'CARGO_PROFILE_DEV_DEBUG=false', command, ...args]];
}

/** A whole run tests what is deployed. A partial one is `quick`, and need not wait for the optimiser. */
async function testEndToEnd(files: string[], { quick }: { quick: boolean }): Promise<void> {
  const [browser] = await Promise.all([ensureBrowser(), buildWorker({ quick })]);
  if (!browser && process.env.CI) throw new Failure(`There is no browser to test with. ${HOW_TO_GET_A_BROWSER}`);
  step('End-to-end tests');
  process.env.NODE_COMPILE_CACHE = inProject('.tools/compile-cache');
  if (browser) process.env.INORDER_BROWSER = browser;

  let hasFailed = false;
  const tests = runTests({ files, concurrency: FILES_AT_ONCE }).on('test:fail', () => (hasFailed = true));
  const report = tests.compose(new spec());
  report.pipe(process.stdout);
  await finished(report);
  if (!browser) console.warn(`\nThere is no browser, so the dashboard was not tested. ${HOW_TO_GET_A_BROWSER}`);
  if (hasFailed) throw new Failure('End-to-end tests failed. To run one file again: npm test -- NAME');
}

function endToEndFiles(patterns: string[]): string[] {
  const all = fs.globSync('**/*.test.mjs', { cwd: inProject(E2E_DIR) }).sort();
  const matches = (file: string, pattern: string) => file.includes(pattern.replace(`${E2E_DIR}/`, ''));
  const unknown = patterns.find((pattern) => !all.some((file) => matches(file, pattern)));
  if (unknown !== undefined)
    throw new Failure(`No file in ${E2E_DIR}/ matches "${unknown}". There are: ${all.join(', ')}`);
  return all
    .filter((file) => patterns.length === 0 || patterns.some((pattern) => matches(file, pattern)))
    .sort((a, b) => Number(SLOW_FOLDERS.test(b)) - Number(SLOW_FOLDERS.test(a)))
    .map((file) => `${E2E_DIR}/${file}`);
}
