// One run of one system, in a process of its own: node measure.ts MODULE OUT_FILE SCENARIO...
import fs from 'node:fs';
import { type Figures, type ScenarioName, scenarios, startOptionsOf, warmUp } from './scenarios.ts';
import type { Start } from './system.ts';
import { type Faults, Webhook } from './webhook.ts';

export type Run = Record<string, { figures: Figures; faults: Faults }>;

// Exiting, unlike dying, runs the hooks that end a system's servers.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

const [module, outFile, ...chosen] = process.argv.slice(2) as [string, string, ScenarioName, ...ScenarioName[]];
const { start }: { start: Start } = await import(module);
const hook = await Webhook.start();
const system = await start(hook.url, startOptionsOf(chosen[0]));
const run: Run = {};
try {
  await warmUp(system, hook);
  for (const scenario of chosen) {
    const figures = await scenarios[scenario](system, hook);
    run[scenario] = { figures, faults: await hook.takeFaults() };
  }
} finally {
  await system.stop();
}
fs.writeFileSync(outFile, JSON.stringify(run));
process.exit(0);
