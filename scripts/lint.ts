// npm run lint [-- rust | js]: formatting, lints and types.
import { parseArgs } from 'node:util';
import { javaScriptChecks, runChecks, rustChecks } from './lib/checks.ts';
import { Failure, main } from './lib/shell.mjs';

await main(async () => {
  const [only] = parseArgs({ allowPositionals: true }).positionals;
  if (only && only !== 'rust' && only !== 'js') throw new Failure('Usage: npm run lint [-- rust | js]');
  await runChecks([...(only === 'js' ? [] : await rustChecks()), ...(only === 'rust' ? [] : javaScriptChecks())]);
});
