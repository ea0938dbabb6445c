// Which of the Worker's bindings and queues are inorder's.
import { InorderError } from '../errors.ts';
import { DEAD_LETTER_SUFFIX, OWN_QUEUE_SUFFIX, SPARE_QUEUE_BINDING } from '../wiring.ts';

export interface Bindings {
  /** The D1 database. Default `DB`. A list spreads conversations over several, and may only grow, at its end. */
  db?: string | readonly string[];
  /** The producer binding of inorder's own queue. Default `INORDER_QUEUE` if there is one, and otherwise `QUEUE`. */
  queue?: string;
}

/** The first of them, if there are several. */
export function databaseBinding(chosen: Bindings): string {
  return [chosen.db].flat()[0] ?? 'DB';
}

export function queueBinding(chosen: Bindings, env: unknown): string {
  return chosen.queue ?? (SPARE_QUEUE_BINDING in Object(env) ? SPARE_QUEUE_BINDING : 'QUEUE');
}

/** The error for the first binding without which no turn can run. inorder's own queue only backs up a direct call. */
export function missingBinding(chosen: Bindings, env: unknown): InorderError | undefined {
  const db = databaseBinding(chosen);
  const lacks = (name: string, method: string): boolean => typeof Object(env)[name]?.[method] !== 'function';
  const refusal = (detail: string): InorderError => new InorderError('misconfigured', detail, { status: 503 });
  if (lacks(db, 'batch')) {
    return refusal(`This Worker has no D1 binding ${db}. Name yours in \`bindings.db\`, or run \`npx inorder init\`.`);
  }
  const object = ['INORDER_DISPATCHER', 'INORDER_RUNNER'].find((name) => lacks(name, 'idFromName'));
  if (object) return refusal(`This Worker has no Durable Object binding ${object}. Run \`npx inorder init\`.`);
  return undefined;
}

/**
 * The name that a batch from `queue` is read under, or `undefined` if the queue is not inorder's.
 * A dead-letter queue holds what its source held, so it is read in the same way.
 */
export function sourceOf(queue: string, named: readonly string[]): string | undefined {
  if (named.includes(queue)) return queue;
  if (queue.endsWith(DEAD_LETTER_SUFFIX)) {
    return named.find((source) => source + DEAD_LETTER_SUFFIX === queue) ?? queue;
  }
  return queue.endsWith(OWN_QUEUE_SUFFIX) ? queue : undefined;
}
