export const CONCURRENCY = 64;
export const DATABASE_DELAY_MS = 20;

/** What every system carries, and hands to the webhook as JSON. */
export interface Message {
  conversation: string;
  n: number;
  /** How long the webhook holds the call. */
  delayMs: number;
  text: string;
}

export interface System {
  /** Resolves once the messages are accepted. One call never holds a conversation twice. */
  send(messages: Message[]): Promise<unknown>;
  stop(): Promise<unknown>;
}

export interface StartOptions {
  /** Lets a system that can do so deliver several of a conversation's messages in one call. */
  defaultTurns?: boolean;
  /** Added to each of inorder's trips to D1, which in production is on another machine. */
  databaseDelayMs?: number;
}

export type Start = (webhookUrl: string, options: StartOptions) => Promise<System>;
