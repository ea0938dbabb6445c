// Times each system on the same scenarios.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { Failure, probe, run } from '../scripts/lib/shell.mjs';
import type { Run } from './measure.ts';
import { type Results, report } from './report.ts';
import { type ScenarioName, startOptionsOf } from './scenarios.ts';
import { statePath } from './util.ts';

const RUN_LIMIT_MS = 600_000;
const SYSTEMS_DIR = path.join(import.meta.dirname, 'systems');
const PEERS_DIR = path.join(import.meta.dirname, 'peers');

export const DEFAULT_SYSTEMS = [
  'inorder',
  'object-per-key',
  'inorder-in-process',
  'object-in-process',
  'queue-unordered',
];
export const OPT_IN_SYSTEMS = ['groupmq', 'pg-boss', 'restate'];

// Arguments to unshare, for a network with loopback only. It keeps restate-server from looking
// for a newer release at startup, which it does even with telemetry off.
const LOOPBACK_ONLY = [
  ...(process.getuid?.() === 0 ? [] : ['--map-current-user', '--keep-caps']),
  ...['--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'],
];

export async function compare(systems: string[], scenarios: ScenarioName[], runs: number): Promise<void> {
  if (systems.some((name) => OPT_IN_SYSTEMS.includes(name))) {
    await run('npm', ['install', '--no-package-lock'], { cwd: PEERS_DIR, env: { DO_NOT_TRACK: '1' } });
  }
  const isolated = probe('unshare', [...LOOPBACK_ONLY, 'true']) !== null;
  if (!isolated) console.error('No network namespace is to be had (unshare, ip), so runs share the host network.');
  fs.mkdirSync(statePath(''), { recursive: true });

  const groups = [...Map.groupBy(scenarios, (name) => JSON.stringify(startOptionsOf(name))).values()];
  const results: Results = Object.fromEntries(systems.map((name) => [name, []]));
  // Interleaved, so that drift in the machine's speed is spread over all systems.
  for (let round = 1; round <= runs; round++) {
    for (const [name, done] of Object.entries(results)) {
      const parts = groups.map((group) => measure(name, group, isolated));
      const failed = parts.includes(undefined);
      console.error(`run ${round} of ${runs}, ${name}: ${failed ? 'FAILED' : 'done'}`);
      if (failed) process.exitCode = 1;
      else done.push(Object.assign({}, ...parts));
    }
  }
  fs.writeFileSync(statePath('results.json'), JSON.stringify(results, null, 2));
  console.log(report(results));

  const ownRuns = [...(results.inorder ?? []), ...(results['inorder-in-process'] ?? [])];
  const faults = ownRuns.flatMap((result) => Object.values(result).map(({ faults }) => faults));
  if (faults.flatMap(Object.values).some((count) => count > 0)) throw new Failure('inorder delivered with faults.');
}

function measure(name: string, scenarios: ScenarioName[], isolated: boolean): Run | undefined {
  const module = path.join(OPT_IN_SYSTEMS.includes(name) ? PEERS_DIR : SYSTEMS_DIR, `${name}.ts`);
  const outFile = statePath('run.json');
  const args = [path.join(import.meta.dirname, 'measure.ts'), module, outFile, ...scenarios];
  const options = { stdio: 'inherit', timeout: RUN_LIMIT_MS } as const;
  const { status } = isolated
    ? spawnSync('unshare', [...LOOPBACK_ONLY, process.execPath, ...args], options)
    : spawnSync(process.execPath, args, options);
  return status === 0 ? JSON.parse(fs.readFileSync(outFile, 'utf8')) : undefined;
}
