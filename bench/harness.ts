// The parts of the end-to-end harness that the benchmark uses. Its probe wraps a Worker's bindings and counts.
import type { V4WorkerOptions } from 'miniflare';

export type Counts = Record<
  'rowsWritten' | 'rowsRead' | 'd1RoundTrips' | 'queueMessagesReceived' | 'objectRequests' | 'alarms',
  number
>;

export interface Probe {
  counts(): Promise<Counts>;
  reset(): Promise<unknown>;
  delayDatabase(ms: number): Promise<unknown>;
  paceDatabases(msPerRowWritten: number): Promise<unknown>;
}

export interface Api {
  /** Posts, and gives the answer's JSON. */
  act<Answer>(path: string, body?: unknown): Promise<Answer>;
  appendAll(envelopes: object[]): Promise<unknown>;
}

export interface Harness {
  urlOf(workerName: string): string;
  api: Api;
  probe: Probe;
  producer: { probe: Probe };
  queue: { sendAll(bodies: unknown[]): Promise<void> };
  handler: { respond: () => unknown };
  drained(options: { timeoutMs: number }): Promise<unknown>;
  databaseBytes(): Promise<number>;
  stop(): Promise<void>;
}

type Modules = Extract<V4WorkerOptions['modules'], unknown[]>;

// By a computed path, since test code carries no types.
const load = (file: string) => import(import.meta.resolve(`../tests/e2e/support/${file}`));
const support: {
  startInorder(options: object): Promise<Harness>;
  databaseBindings(count: number): string[];
  TOKENS: { admin: string };
} = await load('index.mjs');

export const { readBuild, readProbe }: { readBuild(dir: string): Modules; readProbe(): Modules } =
  await load('project.mjs');

export const { databaseBindings } = support;
export const ADMIN_TOKEN = support.TOKENS.admin;

/** Lends `use` an empty installation inside the probe. The canary is off: it costs by the hour, not by the message. */
export async function withInorder<Result>(
  { settings, ...options }: { settings?: object; [option: string]: unknown },
  use: (inorder: Harness) => Promise<Result>,
): Promise<Result> {
  const inorder = await support.startInorder({
    probe: true,
    settings: { CANARY_INTERVAL: '0', ...settings },
    producerSettings: { CANARY_INTERVAL: '0' },
    ...options,
  });
  try {
    return await use(inorder);
  } finally {
    await inorder.stop();
  }
}
