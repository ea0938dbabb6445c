// npm run format: rewrites Rust, JavaScript and TypeScript in the project's style.
import { main, run } from './lib/shell.mjs';
import { ensureLinters } from './lib/toolchain.ts';

await main(async () => {
  await ensureLinters();
  await run('cargo', ['fmt', '--all']);
  await run('biome', ['check', '--write']);
});
