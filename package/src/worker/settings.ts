// The settings of docs/settings.md, in camelCase. The engine checks their values.

export type Duration = `${number}${'ms' | 's' | 'm' | 'h' | 'd'}` | '0' | 0;

/** What each stream can set for itself. At the top level they are the defaults of all streams. */
export interface StreamSettings {
  /** How long a missing seq is waited for. Default `30s`. */
  gapTimeout?: Duration;
  /** How much longer, while it may only be delayed. Default `1h`, or `12h` with `orderBy`. */
  gapPatience?: Duration;
  /** After a gap is flagged: `block`, the default, waits for the event or an operator, and `skip` goes on. */
  onGap?: 'block' | 'skip';
  /** A wider gap blocks even under `skip`. Default 100. */
  gapSkipMax?: number;
  /** Asked for missing seqs, where the stream has no `fetchMissing`. */
  gapSourceUrl?: string;
  /** The first seq of a conversation. For a queue that is already live, see `startAfter`. Default 1. */
  startSeq?: 0 | 1 | '0' | '1' | 'lowest';
  /** With `orderBy`: how long an event is held, so that earlier ones can overtake it. Default `5s`. */
  reorderWindow?: Duration;
  /** With `orderBy`: an event that sorts before a released one is kept as a reject, by default, or delivered. */
  onStale?: 'keep' | 'deliver';
  /** Lets an operator run applied events again. Off by default where the handler is `apply` or `handle`. */
  allowReplay?: boolean;
  /** What a known idempotency key with another body is. Default `conflict`. */
  onKeyReuse?: 'conflict' | 'duplicate';
  /** Turns are posted here, where the stream has no `handle`. */
  handlerUrl?: string;
  /** Turns in flight at once. Default 32. */
  concurrency?: number;
  /** Attempts started. No limit by default. */
  turnRate?: `${number}/${'s' | 'm' | 'h'}`;
  /** Messages in a turn. Default 100. */
  turnMaxMessages?: number;
  /** A turn takes the waiting messages that arrived within this of its first. Default `30s`. */
  turnWindow?: Duration;
  /** A turn starts only after this much silence. Default 0. */
  turnQuiet?: Duration;
  /** With `restart`, a new message aborts the running turn and joins its messages. Default `wait`. */
  onNewMessage?: 'wait' | 'restart';
  /** Earlier turns that come with each turn. Default 0. */
  historyTurns?: number;
  /** The waits between attempts. Default `['30s', '2m', '10m', '30m']`. */
  retryDelays?: readonly (Duration | 'forever')[] | Duration | `${Duration},${string}` | 'none';
  /** After the last attempt: `block`, the default, waits for an operator, and `skip` goes on. */
  onFailure?: 'block' | 'skip';
  /** After this many failed attempts, a turn of several messages is split. Off by default. */
  splitAfter?: number;
  /** How long a stream is held, at no cost in attempts, while its handler cannot be reached. Default `24h`. */
  outagePatience?: Duration;
  /** After a crash, a running turn waits this long at most. Default `30s`. */
  lease?: Duration;
  /** The ceiling on one attempt. Default `10m`. */
  turnTimeout?: Duration;
  /** Alerts when the oldest waiting message is older. Default `7m`. */
  backlogAlert?: Duration;
  /** The age at which applied messages are deleted. By default they are kept. */
  retention?: Duration;
  /** How long a conversation is idle before it is forgotten whole. Off by default. */
  forgetAfter?: Duration;
}

/**
 * One that is left out is read from the variable or secret of its name with `INORDER_` in front,
 * such as `INORDER_API_TOKEN` for `apiToken`. No other variable is read.
 */
export interface Settings extends StreamSettings {
  /** Opens the mounted API and dashboard, which are closed without it. */
  apiToken?: string;
  producerToken?: string;
  readToken?: string;
  pullToken?: string;
  /** Signs what is posted to `handlerUrl`, `gapSourceUrl` and `alertUrl`. */
  signingSecret?: string;
  corsOrigins?: readonly string[] | string;
  /** Alerts are posted here. */
  alertUrl?: string;
  /** The longest wait for a message whose notice was lost. Default `30s`. */
  sweepInterval?: Duration;
  /** How often a test message goes through inorder's own queue. Default `5m`. */
  canaryInterval?: Duration;
  /** D1's limit on your plan. Default `10GB`. */
  storageLimit?: `${number}${'KB' | 'MB' | 'GB'}`;
  logLevel?: 'error' | 'warn' | 'info' | 'debug';
  /** Where the Durable Objects are made. Choose the region of your database. */
  objectLocation?: DurableObjectLocationHint;
  objectJurisdiction?: DurableObjectJurisdiction;
  /** Handlers that run at once in one Durable Object, and share its six connections. */
  callsPerRunner?: 1 | 2 | 3 | 4 | 5;
}

/** An empty list of waits would read as a setting that is not there. */
export function normalized<Options extends StreamSettings>(options: Options): Options {
  const waits = options.retryDelays;
  return Array.isArray(waits) ? { ...options, retryDelays: waits.join(',') || 'none' } : options;
}

/** `gapTimeout` for `GAP_TIMEOUT`. */
export function optionFor(name: string): string {
  return name.toLowerCase().replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** The text of the setting `name`, such as `GAP_TIMEOUT`. */
export function readSetting(settings: Settings, env: unknown, name: string): string | undefined {
  const variable = name.replace(/^(INORDER_)?/, 'INORDER_');
  const value = Reflect.get(settings, optionFor(name)) ?? Reflect.get(Object(env), variable);
  return value === undefined || value === null ? undefined : String(value);
}
