// What the queue benchmark and its Workers say to each other.

export interface Sent {
  key: string;
  version: number;
  sentAt: number;
  padding: string;
}

export interface Meter {
  /** Added to each trip to D1. */
  tripMs: number;
  trips: number;
  read: number;
  written: number;
  objectCalls: number;
}

/** `sql` is answered with its rows, and the others with the meter. */
export type Command = { send: Sent[] } | { sql: string } | { tripMs: number } | { rebuild: true };
