// Decides what a Wrangler configuration lacks for inorder to run inside its Worker.
import { CRON, DEAD_LETTER_SUFFIX, OWN_QUEUE_SUFFIX, SPARE_QUEUE_BINDING } from '../wiring.ts';
import type { Edit, Path, Table } from './edits.ts';
import { Failure } from './failure.ts';

export interface Database {
  binding: string;
  database_name?: string;
  preview_database_id?: string | undefined;
  migrations_dir?: string;
  migrations_pattern?: string;
}

/** The part of a Worker's configuration, at the top level or in an environment, that init reads. */
export interface Worker {
  name?: string;
  compatibility_date?: string | Date;
  compatibility_flags?: string[];
  route?: unknown;
  routes?: unknown[];
  workers_dev?: boolean;
  triggers?: { crons?: string[] };
  migrations?: { tag: string; new_classes?: string[]; new_sqlite_classes?: string[] }[];
  exports?: Record<string, { type?: string }>;
  d1_databases?: Database[];
  durable_objects?: { bindings?: { name: string; class_name: string }[] };
  queues?: { producers?: { binding: string; queue?: string }[]; consumers?: (Table & { queue: string })[] };
  env?: Record<string, Worker>;
}

export interface Wishes {
  /** D1 bindings. With none, init chooses. */
  databases: string[];
  env?: string | undefined;
  queues: string[];
}

const OBJECTS = { INORDER_DISPATCHER: 'InorderDispatcher', INORDER_RUNNER: 'InorderRunner' };

/** As in the standalone Worker's wrangler.toml, which gives the reasons. */
export const CONSUMER = { max_batch_size: 100, max_batch_timeout: 0, max_retries: 100, max_concurrency: 10 };

const QUEUE_NAME_LENGTH = 63;
/** Each is the default from its date on. A Worker that has a flag with `sign` in it has made its own choice. */
const DATED_FLAGS = [
  // Keeps an object alive for its background work.
  { flag: 'durable_object_io_tasks_prevent_eviction', sign: 'durable_object_io_tasks_', date: '2026-10-01' },
  // Lets a long poll notice that its caller has gone.
  { flag: 'enable_request_signal', sign: 'able_request_signal', date: '2026-11-17' },
];
const PUBLIC_FETCH = 'global_fetch_strictly_public';

export class Plan {
  readonly edits: Edit[] = [];
  /** What init has changed of the user's own, and what it leaves to their judgement. */
  readonly notes: string[] = [];
  /** Queues that the configuration did not name before, and so may not exist yet. */
  readonly newQueues: string[] = [];
  readonly databases: Database[];
  readonly newDatabases: Database[] = [];
  /** Where the Worker's own settings are: the top level, or its environment. */
  readonly scope: Path;
  readonly #worker: Worker;
  /** With what an environment inherits. Bindings are never inherited, so read those from `#worker`. */
  readonly #inForce: Worker;
  readonly #name: string;

  /** `hasTables` tells whether a database's migrations include inorder's already. */
  constructor(top: Worker, { databases, env, queues }: Wishes, hasTables: (database: Database) => boolean) {
    const environments = Object.keys(top.env ?? {});
    if (env && !environments.includes(env)) {
      throw new Failure(
        `There is no environment "${env}". The configuration has: ${environments.join(', ') || 'none'}.`,
      );
    }
    if ('pages_build_output_dir' in top) throw new Failure('A Pages project cannot consume a queue. Use a Worker.');
    this.scope = env ? ['env', env] : [];
    this.#worker = (env && top.env?.[env]) || top;
    this.#inForce = { ...top, ...this.#worker };
    this.#name = this.#worker.name ?? [top.name ?? 'worker', ...(env ? [env] : [])].join('-');

    this.#planFlags();
    this.databases = this.#planDatabases(databases, hasTables);
    this.#planQueues(queues);
    this.#planObjects();
    const crons = this.#inForce.triggers?.crons ?? [];
    if (!crons.includes(CRON) && !crons.includes('* * * * *')) this.#extend(['triggers', 'crons'], [CRON]);

    for (const other of env ? [] : environments) {
      if (top.env?.[other]?.durable_objects?.bindings?.some(({ name }) => name in OBJECTS)) continue;
      this.notes.push(`The environment "${other}" has bindings of its own. Run init again with --env ${other}.`);
    }
  }

  #planFlags(): void {
    const {
      compatibility_date: date = '',
      compatibility_flags: flags = [],
      route,
      routes,
      workers_dev,
    } = this.#inForce;
    const day = date instanceof Date ? date.toISOString() : date;
    const lacking = DATED_FLAGS.filter((it) => day < it.date && !flags.some((flag) => flag.includes(it.sign)));
    const wanted = lacking.map(({ flag }) => flag);
    if (!flags.includes(PUBLIC_FETCH) && !flags.includes('global_fetch_private_origin')) {
      // A Worker on a route may fetch its zone's origin server, and the flag would send that call back to the Worker.
      if (route || routes?.length || workers_dev === false) {
        this.notes.push(
          `To post turns or alerts to another Worker on this zone by URL, add the compatibility flag ${PUBLIC_FETCH}. ` +
            'It was left out because it also changes where your own calls to this zone go.',
        );
      } else {
        wanted.push(PUBLIC_FETCH);
        this.notes.push(
          `The flag ${PUBLIC_FETCH} lets inorder post to another Worker on this zone. If you have given this Worker ` +
            "a route in Cloudflare's dashboard and it fetches that zone's origin, put global_fetch_private_origin in its place.",
        );
      }
    }
    this.#extend(['compatibility_flags'], wanted);
  }

  #planDatabases([binding, ...further]: string[], hasTables: (database: Database) => boolean): Database[] {
    const bound = this.#worker.d1_databases ?? [];
    const named = (name: string) => bound.find((database) => database.binding === name);
    // After an upgrade, every database that has inorder's tables needs the new migrations.
    if (!binding && bound.some(hasTables)) return bound.filter(hasTables);

    const first =
      bound.length === 0
        ? this.#addDatabase({ binding: binding ?? 'DB', database_name: this.#name })
        : (named(binding ?? 'DB') ?? (!binding && bound.length === 1 ? bound[0] : undefined));
    if (!first) {
      const choices = bound.map((database) => `--db ${database.binding}`).join(' or ');
      const cause = binding ? `There is no D1 binding ${binding}.` : 'There are several databases.';
      throw new Failure(`${cause} Pass ${choices}.`);
    }
    // A handler's statements run in its conversation's database, so a new one needs the user's tables too.
    const migrations = Object.fromEntries(Object.entries(first).filter(([key]) => key.startsWith('migrations_')));
    const add = (name: string) =>
      this.#addDatabase({ binding: name, database_name: slug(`${this.#name}-${name}`), ...migrations });
    return [first, ...further.map((name) => named(name) ?? add(name))];
  }

  #addDatabase(database: Database): Database {
    if (!/^[A-Za-z_]\w*$/.test(database.binding))
      throw new Failure(`"${database.binding}" cannot be a binding's name.`);
    // Locally, a database with no id is known by its binding's name, which every environment has.
    const ownLocalFile = this.scope.length > 0 ? { preview_database_id: database.database_name } : {};
    this.#append(['d1_databases'], { ...database, ...ownLocalFile });
    this.newDatabases.push(database);
    return database;
  }

  #planQueues(sources: string[]): void {
    const producers = this.#worker.queues?.producers ?? [];
    let own = producers.find(
      ({ binding, queue }) => ['QUEUE', SPARE_QUEUE_BINDING].includes(binding) && queue?.endsWith(OWN_QUEUE_SUFFIX),
    )?.queue;
    if (!own) {
      const binding = ['QUEUE', SPARE_QUEUE_BINDING].find((name) => !binds({ ...this.#worker, env: {} }, name));
      if (!binding || producers.some((producer) => producer.binding === SPARE_QUEUE_BINDING)) {
        throw new Failure(`${SPARE_QUEUE_BINDING} must be a queue whose name ends in ${OWN_QUEUE_SUFFIX}. Rename it.`);
      }
      const stem = slug(this.#name).slice(0, 45);
      // A queue of the user's that is named after the Worker would share its dead-letter queue with inorder's.
      own = `${stem}${sources.includes(stem) || this.#names(stem) ? '-own' : ''}${OWN_QUEUE_SUFFIX}`;
      this.#append(['queues', 'producers'], { binding, queue: own });
    }
    this.#consume(own, own.slice(0, -OWN_QUEUE_SUFFIX.length) + DEAD_LETTER_SUFFIX);

    const isSetUp = (consumer: Table): boolean => consumer.dead_letter_queue === consumer.queue + DEAD_LETTER_SUFFIX;
    const known = (this.#worker.queues?.consumers ?? []).filter(isSetUp).map(({ queue }) => queue);
    for (const queue of new Set([...sources, ...known].filter((queue) => queue !== own))) {
      if (!/^[\w-]+$/.test(queue)) throw new Failure(`"${queue}" is not a queue's name. Give --queue once for each.`);
      const producer = producers.find(({ binding }) => binding === queue);
      if (producer?.queue && producer.queue !== queue) {
        throw new Failure(`${queue} is a binding. Give the name of its queue: --queue ${producer.queue}`);
      }
      const deadLetters = queue + DEAD_LETTER_SUFFIX;
      const fits = deadLetters.length <= QUEUE_NAME_LENGTH;
      if (!fits) this.notes.push(`${queue} gets no dead-letter queue, because ${deadLetters} is too long for a name.`);
      this.#consume(queue, fits ? deadLetters : undefined);
    }
  }

  /** Adds a consumer, or the settings that one lacks. What the user has set stays, unless it could strand events. */
  #consume(queue: string, deadLetters?: string): void {
    const consumers = this.#worker.queues?.consumers ?? [];
    const index = consumers.findIndex((consumer) => consumer.queue === queue);
    const existing = consumers[index];
    const wanted = { ...CONSUMER, ...(deadLetters && { dead_letter_queue: deadLetters }) };
    if (!this.#names(queue)) this.newQueues.push(queue);
    if (!existing) this.#append(['queues', 'consumers'], { queue, ...wanted });
    else {
      for (const [key, value] of Object.entries(wanted)) {
        if (!(key in existing)) this.#set(['queues', 'consumers', index, key], value);
      }
      const advise = (advice: string) => this.notes.push(`The consumer of ${queue} ${advice}`);
      if (Number(existing.max_batch_timeout) > 0)
        advise('waits to fill a batch. For less delay, set max_batch_timeout to 0.');
      if (Number(existing.max_retries) < CONSUMER.max_retries) {
        this.#set(['queues', 'consumers', index, 'max_retries'], CONSUMER.max_retries);
        advise(
          `now has max_retries ${CONSUMER.max_retries}, raised from ${existing.max_retries}, to outlast an outage ` +
            'of D1. A bad event uses none of them: inorder keeps it, and goes on.',
        );
      }
      if (deadLetters && (existing.dead_letter_queue ?? deadLetters) !== deadLetters) {
        this.#set(['queues', 'consumers', index, 'dead_letter_queue'], deadLetters);
        advise(
          `now has the dead-letter queue ${deadLetters}, which inorder reads, in place of ` +
            `${existing.dead_letter_queue}. What is in that one stays there.`,
        );
      }
    }
    if (deadLetters) this.#consume(deadLetters);
  }

  #names(queue: string): boolean {
    const { producers = [], consumers = [] } = this.#worker.queues ?? {};
    return [...producers, ...consumers].some((entry) => entry.queue === queue);
  }

  #planObjects(): void {
    for (const [name, class_name] of Object.entries(OBJECTS)) {
      const bound = this.#worker.durable_objects?.bindings?.find((binding) => binding.name === name);
      if (!bound) this.#append(['durable_objects', 'bindings'], { name, class_name });
      else if (bound.class_name !== class_name)
        throw new Failure(`The binding ${name} must have the class ${class_name}.`);
    }
    const classes = Object.values(OBJECTS);
    // Wrangler takes a Worker's classes from `exports` or from `migrations`, and refuses a mix.
    const { exports = {}, migrations = [] } = this.#inForce;
    if (Object.values(exports).some(({ type }) => type === 'durable-object')) {
      const missing = classes.filter((name) => !(name in exports));
      const inherited = missing.length > 0 && !this.#worker.exports ? Object.entries(exports) : [];
      for (const [name, entry] of inherited) this.#set(['exports', name], entry);
      for (const name of missing) this.#set(['exports', name], { type: 'durable-object', storage: 'sqlite' });
      return;
    }
    const declared = migrations.flatMap((step) => [...(step.new_sqlite_classes ?? []), ...(step.new_classes ?? [])]);
    const missing = classes.filter((name) => !declared.includes(name));
    let version = 1;
    while (migrations.some(({ tag }) => tag === `inorder-v${version}`)) version++;
    if (missing.length > 0) this.#extend(['migrations'], [{ tag: `inorder-v${version}`, new_sqlite_classes: missing }]);
  }

  /** Adds to a list that an environment inherits. Its own list replaces that one, so it starts as a copy. */
  #extend(path: string[], items: unknown[]): void {
    if (items.length === 0) return;
    const listIn = (worker: Worker) => path.reduce<unknown>((parent, key) => (parent as Table)?.[key], worker);
    const inherited = listIn(this.#worker) ? [] : ((listIn(this.#inForce) ?? []) as unknown[]);
    for (const item of [...inherited, ...items]) this.#append(path, item);
  }

  #append(path: Path, value: unknown): void {
    this.edits.push({ path: [...this.scope, ...path], value, toList: true });
  }

  #set(path: Path, value: unknown): void {
    this.edits.push({ path: [...this.scope, ...path], value, toList: false });
  }
}

function slug(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]+/g, '-');
}

/** Whether a variable, or a binding of any kind, has this name. */
function binds(part: unknown, name: string): boolean {
  if (typeof part !== 'object' || part === null) return false;
  const table = part as Table;
  return table.binding === name || name in table || Object.values(table).some((inner) => binds(inner, name));
}
