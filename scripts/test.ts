// npm test: lints, types, native tests and end-to-end tests.
// npm test -- PATTERN...: only the end-to-end files whose path under tests/e2e/ holds one of the patterns.
import fs from 'node:fs';
import os from 'node:os';
import { parseArgs } from 'node:util';
import { ensureBrowser, HOW_TO_GET_A_BROWSER } from './lib/browser.ts';
import { type Check, javaScriptChecks, runChecks, rustChecks } from './lib/checks.ts';
import { Failure, inProject, main, run, step } from './lib/shell.mjs';
import { BINDGEN_CRATE } from './lib/toolchain.ts';
import { buildWorker } from './lib/worker.ts';

const E2E_DIR = 'tests/e2e';
// Each file keeps a Node and a workerd busy, and more than eight gain little.
const FILES_AT_ONCE = Math.min(os.availableParallelism(), 8);
const NATIVE_TESTS: Check = [
  'Native tests',
  'cargo',
  ['test', '--quiet', '--locked', '--workspace', '--exclude', BINDGEN_CRATE],
];

await main(async () => {
  const patterns = parseArgs({ allowPositionals: true }).positionals;
  const files = endToEndFiles(patterns);
  if (patterns.length > 0) return testEndToEnd(files, { quick: true });

  // The end-to-end tests often wait. The compilers take the time that those leave, and no more.
  const checks = [...(await rustChecks()), ...javaScriptChecks(), NATIVE_TESTS];
  const results = await Promise.allSettled([
    runChecks(checks.map(atLowPriority)),
    testEndToEnd(files, { quick: false }),
  ]);
  const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
  if (errors.length > 0)
    throw errors.find((it) => !(it instanceof Failure)) ?? new Failure(errors.map((it) => it.message).join('\n'));
});

function atLowPriority([title, command, args]: Check): Check {
  return [title, 'nice', ['-n', '19', command, ...args]];
}

/** A whole run tests what is deployed. A partial one is `quick`, and need not wait for the optimiser. */
async function testEndToEnd(files: string[], { quick }: { quick: boolean }): Promise<void> {
  await buildWorker({ quick });
  const browser = await ensureBrowser();
  if (!browser && process.env.CI) throw new Failure(`There is no browser to test with. ${HOW_TO_GET_A_BROWSER}`);
  step('End-to-end tests');
  const flags = ['--test', '--test-reporter=spec', `--test-concurrency=${FILES_AT_ONCE}`];
  const env = { INORDER_BROWSER: browser, NODE_COMPILE_CACHE: inProject('.tools/compile-cache') };
  try {
    await run(process.execPath, [...flags, ...files], { env });
  } catch {
    throw new Failure('End-to-end tests failed. To run one file again: npm test -- NAME');
  } finally {
    if (!browser) console.warn(`\nThere is no browser, so the dashboard was not tested. ${HOW_TO_GET_A_BROWSER}`);
  }
}

function endToEndFiles(patterns: string[]): string[] {
  const all = fs.globSync('**/*.test.mjs', { cwd: inProject(E2E_DIR) }).sort();
  const matches = (file: string, pattern: string) => file.includes(pattern.replace(`${E2E_DIR}/`, ''));
  const unknown = patterns.find((pattern) => !all.some((file) => matches(file, pattern)));
  if (unknown !== undefined)
    throw new Failure(`No file in ${E2E_DIR}/ matches "${unknown}". There are: ${all.join(', ')}`);
  return all
    .filter((file) => patterns.length === 0 || patterns.some((pattern) => matches(file, pattern)))
    .map((file) => `${E2E_DIR}/${file}`);
}
