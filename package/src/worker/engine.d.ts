// The Rust entry in src/platform/javascript/. Packing puts its Wasm and glue here, as engine.js.
// Events, turns and replies cross as JSON text.

export interface Setup {
  /** The names of the two bindings. */
  database(): string;
  queue(env: unknown): string;
  /** The text of a setting, by its name as a variable of the standalone Worker. */
  setting(env: unknown, name: string): string | undefined;
  streams: Record<string, StreamCode>;
  onAlert?(alert: string, env: unknown): Promise<unknown>;
}

/** The user's functions for one stream. */
export interface StreamCode {
  handle?(turn: string, env: unknown, signal: AbortSignal): Promise<Outcome>;
  fetchMissing?(key: string, fromSeq: number, toSeq: number, env: unknown): Promise<string>;
  apply?(event: string, key: string, seq: number, isStale: boolean, isReplay: boolean, db: D1Database): Outcome;
  reset?(key: string, db: D1Database): Outcome;
  startAfter?(key: string, env: unknown): Promise<number | undefined>;
  /** Gives the event's `{key, seq, id, orderBy}`. */
  locate?(event: string): string;
  hasSeq: boolean;
  hasOrder: boolean;
}

export type Outcome =
  | { reply?: string; statements: D1PreparedStatement[]; emitted?: string }
  | { error: string; retryAfterMs: number | undefined; permanent: boolean };

export interface Refusal {
  /** As the HTTP API would answer. */
  problem: string;
  /** The database's own message, where there is one. */
  cause: string | undefined;
}

export class EmbeddedWorker {
  /** The same object for as long as the Wasm instance lives. */
  static instance(): object;
  constructor(setup: Setup);
  /** From then on, a statement tells which of these bindings prepared it. */
  static markDatabases(env: unknown): void;
  /** What is wrong with the settings, as far as it shows without `env`. */
  static faults(setup: Setup): string[];
  /** A request from outside, which needs a token. */
  fetch(request: Request, env: unknown): Promise<Response>;
  /** A request from this Worker's own code, which needs none. */
  call(method: string, target: string, body: string, signal: AbortSignal | undefined, env: unknown): Promise<Response>;
  /** `queue` is the name that the messages are read under. */
  queue(queue: string, batch: MessageBatch, env: unknown): Promise<void>;
  scheduled(env: unknown): Promise<void>;
  /** Wakes the dispatcher in the background, the first time only. */
  start(env: unknown): void;
  /** `request` is `{key}`. Rejects with a `Refusal`. */
  conversationId(stream: string, request: string, env: unknown): Promise<string>;
  /** Gives the name of a binding, or rejects with a `Refusal`. */
  database(conversationId: string, env: unknown): Promise<string>;
  /** `request` is `{key, event}` and the options. Gives the receipt, or rejects with a `Refusal`. */
  append(stream: string, request: string, statements: D1PreparedStatement[], env: unknown): Promise<string>;
}

export class EmbeddedDispatcher {
  constructor(setup: Setup, state: DurableObjectState, env: unknown);
  fetch(request: Request): Promise<Response>;
  alarm(): void;
}

export class EmbeddedRunner {
  constructor(setup: Setup, state: DurableObjectState, env: unknown);
  fetch(request: Request): Promise<Response>;
}
