// npm run build [-- --quick] [CRATE_FOLDER]: writes build/index.js and its Wasm. --quick does not optimise.
import { parseArgs } from 'node:util';
import { main, step } from './lib/shell.mjs';
import { buildWorker } from './lib/worker.ts';

await main(async () => {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { quick: { type: 'boolean' } } });
  const built = await buildWorker({ crate: positionals[0], quick: values.quick });
  step(built ? 'Built' : 'The build is up to date');
});
