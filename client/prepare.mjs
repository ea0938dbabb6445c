// Gathers what the package ships from outside src/. tsc then builds the rest.
import { cpSync, rmSync } from 'node:fs';

for (const output of ['dist', 'migrations']) rmSync(output, { recursive: true, force: true });
cpSync('../migrations', 'migrations/producer', { recursive: true });
cpSync('sql', 'migrations/guard', { recursive: true });
for (const licence of ['LICENSE-APACHE', 'LICENSE-MIT']) cpSync(`../${licence}`, licence);
