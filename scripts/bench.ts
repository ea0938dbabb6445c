// npm run bench [-- --runs 3 --rebuild SYSTEM...] times the queue path. With --webhook, --cost, --storage or
// --databases it measures something else. See bench/README.md.
import { parseArgs } from 'node:util';
import { compare, DEFAULT_SYSTEMS, OPT_IN_SYSTEMS } from '../bench/compare.ts';
import { cases, countCosts } from '../bench/cost.ts';
import { compareDatabases } from '../bench/databases.ts';
import { compareConsumers } from '../bench/queue.ts';
import { QUEUE_SYSTEMS } from '../bench/queue-system.ts';
import { scenarios } from '../bench/scenarios.ts';
import { countStorage } from '../bench/storage.ts';
import { Failure, main } from './lib/shell.mjs';
import { buildWorker } from './lib/worker.ts';

await main(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      runs: { type: 'string', default: '3' },
      only: { type: 'string' },
      rebuild: { type: 'boolean', default: false },
      webhook: { type: 'boolean' },
      cost: { type: 'boolean' },
      storage: { type: 'boolean' },
      databases: { type: 'boolean' },
    },
  });
  const only = values.only?.split(',');

  if (values.storage || values.databases) {
    await buildWorker();
    return values.storage ? countStorage() : compareDatabases();
  }
  if (values.cost) {
    const chosen = choose('case', keysOf(cases), only);
    await buildWorker();
    return countCosts(chosen);
  }

  const runs = Number(values.runs);
  if (!Number.isInteger(runs) || runs < 1) throw new Failure('--runs takes a whole number from 1 up.');
  if (!values.webhook) {
    const consumers = choose('system', QUEUE_SYSTEMS, positionals[0] ? positionals : undefined);
    await buildWorker();
    return compareConsumers(consumers, runs, values.rebuild);
  }
  const systems = choose(
    'system',
    [...DEFAULT_SYSTEMS, ...OPT_IN_SYSTEMS],
    positionals[0] ? positionals : DEFAULT_SYSTEMS,
  );
  const chosen = choose('scenario', keysOf(scenarios), only);
  if (systems.some((name) => name.startsWith('inorder'))) await buildWorker();
  await compare(systems, chosen, runs);
});

function keysOf<Name extends string>(record: Record<Name, unknown>): Name[] {
  return Object.keys(record) as Name[];
}

/** The wanted names, in the order of `known`. */
function choose<Name extends string>(kind: string, known: Name[], wanted: string[] = known): Name[] {
  const unknown = wanted.find((name) => !known.includes(name as Name));
  if (unknown !== undefined) throw new Failure(`There is no ${kind} "${unknown}". There are: ${known.join(', ')}.`);
  return known.filter((name) => wanted.includes(name));
}
