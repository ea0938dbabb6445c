// A project that is configured in cloudflare.config.ts. That is a program, so init says what to add to it.
import { inspect } from 'node:util';
import { type Table, withEdits } from './edits.ts';
import type { Plan, Worker } from './plan.ts';

export const TYPESCRIPT_CONFIG = 'cloudflare.config.ts';

/** `plan` is for a Worker that has nothing but its `name`. */
export function whatToAdd(plan: Plan, name: string): string {
  const worker: Worker = withEdits({}, plan.edits);
  const objects = worker.durable_objects?.bindings ?? [];
  const camelCase = (table: Table): Table =>
    Object.fromEntries(
      Object.entries(table).map(([key, value]) => [key.replace(/_(.)/g, (_, next) => next.toUpperCase()), value]),
    );
  const settings = {
    compatibilityFlags: worker.compatibility_flags,
    env: Object.fromEntries([
      ...plan.databases.map(({ binding, database_name }) => [binding, { type: 'd1', name: database_name }]),
      ...(worker.queues?.producers ?? []).map(({ queue }) => ['INORDER_QUEUE', { type: 'queue', name: queue }]),
      ...objects.map((it) => [it.name, { type: 'durable-object', worker: name, exportName: it.class_name }]),
    ]),
    exports: Object.fromEntries(objects.map((it) => [it.class_name, { type: 'durable-object', storage: 'sqlite' }])),
    triggers: [
      ...(worker.queues?.consumers ?? []).map(({ queue, ...rest }) => ({
        type: 'queue',
        name: queue,
        ...camelCase(rest),
      })),
      ...(worker.triggers?.crons ?? []).map((schedule) => ({ type: 'scheduled', schedule })),
    ],
  };
  return (
    `${TYPESCRIPT_CONFIG} is a program, so init does not edit it. Merge these into its Worker, which is taken to be ` +
    `named "${name}". Keep your own database, if you have one. These consumers replace yours of the same queues.\n\n` +
    inspect(settings, { depth: null, breakLength: 120 })
  );
}
