import type { Run } from './measure.ts';
import { percentile } from './util.ts';

/** Like is compared with like: handlers in process with one another, and so those behind the webhook. */
const baselineOf = (system: string): string => (system.endsWith('in-process') ? 'object-in-process' : 'object-per-key');

export type Results = Record<string, Run[]>;

/** A Markdown table that also reads well in a terminal. The first row is its head. */
export function table(rows: string[][]): string {
  const [head = [], ...body] = rows;
  const widths = head.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]) => `| ${widths.map((width, column) => (row[column] ?? '').padEnd(width)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}

export function report(results: Results): string {
  const systems = Object.entries(results).filter(([, runs]) => runs.length > 0);
  const rows = [['Scenario', ...systems.map(([name, runs]) => `${name} (n=${runs.length})`)]];
  for (const [scenario, { figures }] of Object.entries(systems[0]?.[1][0] ?? {})) {
    for (const unit of Object.keys(figures)) {
      // A run that lost messages has NaN for a figure, which JSON turns into null.
      const valuesOf = (runs: Run[] = []) => runs.map((run) => run[scenario]?.figures[unit] ?? Number.NaN);
      const baseline = (name: string) =>
        name === baselineOf(name) ? Number.NaN : percentile(valuesOf(results[baselineOf(name)]), 50);
      const cells = systems.map(([name, runs]) => summary(valuesOf(runs), baseline(name)));
      rows.push([`${scenario}, ${unit}`, ...cells]);
    }
    const faults = systems.map(([, runs]) => faultsOf(runs, scenario));
    if (Object.keys(figures).length === 0 || faults.some(Boolean)) {
      rows.push([`${scenario}, faults`, ...faults.map((found) => found || 'none')]);
    }
  }
  const legend = [
    'Median (min-max) of n runs, then its ratio to object-per-key, or in process to object-in-process.',
    'Higher is better for msg/s, and lower for ms.',
    'Faults are totals. A scenario with no row for them had none.',
  ];
  return ['', table(rows), '', ...legend].join('\n');
}

function summary(values: number[], baseline: number): string {
  if (values.some(Number.isNaN)) return 'lost messages';
  const show = (value: number) => value.toFixed(value < 100 ? 1 : 0);
  const median = percentile(values, 50);
  const ratio = Number.isNaN(baseline) ? '' : `  ${(median / baseline).toFixed(2)}x`;
  return `${show(median)} (${show(Math.min(...values))}-${show(Math.max(...values))})${ratio}`;
}

function faultsOf(runs: Run[], scenario: string): string {
  const totals = new Map<string, number>();
  for (const [kind, count] of runs.flatMap((run) => Object.entries(run[scenario]?.faults ?? {}))) {
    if (count > 0) totals.set(kind, (totals.get(kind) ?? 0) + count);
  }
  return [...totals].map(([kind, count]) => `${count} ${kind.toUpperCase()}`).join(', ');
}
