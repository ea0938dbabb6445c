// One installation of inorder, and how it shares a Worker's events with the user's own handlers.
import { type DurableObject, env as importedEnv } from 'cloudflare:workers';
import type { Inorder } from '../client.ts';
import type { Alert } from '../generated/api.ts';
import { CRON } from '../wiring.ts';
import { type Bindings, databaseBinding, missingBinding, queueBinding, sourceOf } from './bindings.ts';
import { clientOf, type EngineFor, streamOf } from './calls.ts';
import { codeOf } from './code.ts';
import { EmbeddedWorker, type Setup } from './engine.js';
import { perInstance } from './instance.ts';
import { type MountOptions, mounted, mountPoint } from './mount.ts';
import { dispatcherClass, runnerClass } from './objects.ts';
import { checkForm, checkSettings } from './options.ts';
import { normalized, readSetting, type Settings } from './settings.ts';
import type { Stream, StreamOptions } from './stream.ts';
import { inSpan } from './tracing.ts';

// As this module loads, since the user's own may prepare statements before any event comes.
EmbeddedWorker.markDatabases(importedEnv);

// biome-ignore lint/suspicious/noExplicitAny: events go both into a stream's functions and out of them.
type AnyStreams = Record<string, StreamOptions<any, any, any>>;

/** What all the streams together ask of `env`. */
// biome-ignore lint/suspicious/noExplicitAny: as above.
type EnvOf<Streams> = Streams[keyof Streams] extends StreamOptions<any, infer Env, any> ? Env : never;

type StreamFor<Options> =
  Options extends StreamOptions<infer Event, infer Env, infer Reply> ? Stream<Event, Env, Reply> : never;

export type ObjectClass = new (state: DurableObjectState, env: unknown) => DurableObject<unknown>;

export interface InorderOptions<Streams extends AnyStreams = AnyStreams> extends Settings {
  streams: Streams;
  /** The names of the bindings, where they are not the usual ones. */
  bindings?: Bindings;
  /** Queues that carry inorder's envelopes, besides those whose names end in `-inorder` or `-inorder-dlq`. */
  queue?: string | readonly string[];
  /** Called at least once for each alert. If it throws, it is called again. */
  onAlert?(alert: Alert, env: Cloudflare.Env): unknown;
}

export interface Ordered<Streams extends AnyStreams = AnyStreams, Env = EnvOf<Streams>> {
  /** Export it from your Worker, under this name. */
  readonly InorderDispatcher: ObjectClass;
  /** Export it from your Worker, under this name. */
  readonly InorderRunner: ObjectClass;
  readonly streams: { readonly [Name in keyof Streams]: StreamFor<Streams[Name]> };

  /**
   * Your Worker's default export. inorder takes its own queues, its own cron trigger and, if you
   * give one, the requests under `path`. Everything else goes to `handlers`.
   */
  wrap<WorkerEnv extends Env = Env, Message = unknown>(
    handlers?: ExportedHandler<WorkerEnv, Message>,
    options?: MountOptions,
  ): ExportedHandler<WorkerEnv> & Required<Pick<ExportedHandler<WorkerEnv>, 'fetch' | 'queue' | 'scheduled'>>;

  /** The whole client, in process. It needs no token, so check your own callers first. */
  client<Body = unknown, Reply = unknown>(env: Env): Inorder<Body, Reply>;

  /** Without `wrap`: answers a request to the API or the dashboard. The API checks its own tokens. */
  fetch(request: Request, env: Env, options?: MountOptions): Promise<Response>;
  /** Without `wrap`: whether the batches of the queue with this name go to `queue`. */
  consumes(queue: string): boolean;
  /** Without `wrap`: stores a batch. Each message is acknowledged or retried here. */
  queue(batch: MessageBatch, env: Env): Promise<void>;
  /** Without `wrap`: call it on every cron trigger. It sets the dispatcher's alarm if that has been lost. */
  scheduled(env: Env): Promise<void>;
}

/** Call it once, at the top level of your Worker. It throws on a mistake in the options, so that the deploy fails. */
export function createInorder<Streams extends AnyStreams>(options: InorderOptions<Streams>): Ordered<Streams> {
  checkForm(options);
  const { streams, bindings = {}, onAlert } = options;
  const eachStream = <Value>(make: (stream: AnyStreams[string], name: string) => Value): Record<string, Value> =>
    Object.fromEntries(Object.entries(streams).map(([name, stream]) => [name, make(stream, name)]));

  const settings = {
    ...normalized(options),
    inorderStreams: JSON.stringify(eachStream(normalized)),
    inorderDatabases: Array.isArray(bindings.db) ? bindings.db : undefined,
  };
  const setup: Setup = {
    database: () => databaseBinding(bindings),
    queue: (env) => queueBinding(bindings, env),
    setting: (env, name) => readSetting(settings, env, name),
    streams: eachStream(codeOf),
    onAlert: onAlert && (async (alert, env) => onAlert(JSON.parse(alert), env as Cloudflare.Env)),
  };
  checkSettings(options, setup);
  const queues = [options, ...Object.values(streams)].flatMap(({ queue }) => queue ?? []);

  const engine = perInstance(() => new EmbeddedWorker(setup));
  const engineFor: EngineFor = (env) => {
    const missing = missingBinding(bindings, env);
    if (missing) throw missing;
    return engine();
  };

  const serve = (base: string, request: Request, env: unknown): Promise<Response> | undefined =>
    mounted(base, request, async (inner) => {
      const missing = missingBinding(bindings, env);
      if (!missing) return engine().fetch(inner, env);
      const problem = { status: missing.status, code: missing.code, detail: missing.message };
      return Response.json(problem, {
        status: problem.status,
        headers: { 'content-type': 'application/problem+json' },
      });
    });

  /** An event has nobody to throw to, and a batch that throws would soon use up its retries. */
  const engineForEvent = (env: unknown): EmbeddedWorker => {
    const missing = missingBinding(bindings, env);
    if (missing) console.error(`inorder: ${missing.message}`);
    return engine();
  };

  const ordered: Ordered<AnyStreams, unknown> = {
    InorderDispatcher: dispatcherClass(setup),
    InorderRunner: runnerClass(setup),
    streams: eachStream((_, name) => streamOf(engineFor, name)),
    client: (env) => clientOf(engineFor, env),
    fetch: async (request, env, { path = '/' } = {}) => serve(mountPoint(path), request, env) ?? notFound(),
    consumes: (queue) => sourceOf(queue, queues) !== undefined,
    queue: (batch, env) =>
      inSpan(
        'inorder batch',
        { 'messaging.destination.name': batch.queue, 'messaging.batch.message_count': batch.messages.length },
        () => engineForEvent(env).queue(sourceOf(batch.queue, queues) ?? batch.queue, batch, env),
      ),
    scheduled: (env) => engineForEvent(env).scheduled(env),

    wrap<Env, Message>(handlers: ExportedHandler<Env, Message> = {}, { path }: MountOptions = {}) {
      const base = path === undefined ? undefined : mountPoint(path);
      let hasStarted = false;
      return {
        ...handlers,
        async fetch(request, env, context) {
          if (!hasStarted) engine().start(env);
          hasStarted = true;
          const answer = base === undefined ? undefined : serve(base, request, env);
          return answer ?? handlers.fetch?.(request, env, context) ?? notFound();
        },
        async queue(batch, env, context) {
          // With no other taker, inorder keeps what it cannot read as rejects.
          if (ordered.consumes(batch.queue) || !handlers.queue) return ordered.queue(batch, env);
          return handlers.queue(batch as MessageBatch<Message>, env, context);
        },
        async scheduled(controller, env, context) {
          if (controller.cron === CRON || !handlers.scheduled) return ordered.scheduled(env);
          context.waitUntil(ordered.scheduled(env));
          return handlers.scheduled(controller, env, context);
        },
      } satisfies ExportedHandler<Env>;
    },
  };
  return ordered as unknown as Ordered<Streams>;
}

function notFound(): Response {
  return new Response('Not Found', { status: 404 });
}
