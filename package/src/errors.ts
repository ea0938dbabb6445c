import type { Message, Problem, ProblemCode } from './generated/api.ts';
import { ERROR_CHARS } from './generated/limits.ts';

/**
 * The server's codes, which can grow, and three of the client's own: `unreachable` (no answer in
 * time), `bad_answer` (something other than inorder answered) and `bad_signature`.
 */
export type ErrorCode = ProblemCode | 'unreachable' | 'bad_answer' | 'bad_signature' | (string & Record<never, never>);

type Details = Partial<Pick<Problem, 'status' | 'field' | 'index' | 'seq' | 'headSeq' | 'missed'>> & {
  committed?: number[];
  retryAfterMs?: number;
  cause?: unknown;
};

/** A call that was refused or went unanswered. `message` names the cause and the remedy. */
export class InorderError extends Error {
  override readonly name = 'InorderError';
  readonly code: ErrorCode;
  /** The HTTP status, if there was an answer. */
  readonly status: number | undefined;
  /** The field at fault. */
  readonly field: string | undefined;
  /** The place in the batch of the envelope at fault. */
  readonly index: number | undefined;
  /** With `idempotency_conflict`: the seq of the message that has this key. */
  readonly seq: number | undefined;
  /** For a batch that spans databases and was stored only in part: the places of the envelopes that were. */
  readonly committed: number[] | undefined;
  /** With `conversation_changed`: the head as it is now. */
  readonly headSeq: number | undefined;
  /** With `conversation_changed`, for a token that may read: what the other writer appended. */
  readonly missed: Message[] | undefined;
  /** How long the server asks you to wait. */
  readonly retryAfterMs: number | undefined;

  constructor(code: ErrorCode, message: string, details: Details = {}) {
    super(message, 'cause' in details ? { cause: details.cause } : {});
    this.code = code;
    this.status = details.status;
    this.field = details.field;
    this.index = details.index;
    this.seq = details.seq;
    this.committed = details.committed;
    this.headSeq = details.headSeq;
    this.missed = details.missed;
    this.retryAfterMs = details.retryAfterMs;
  }

  /** True when the same call may work later. If it was a write, it may have landed already. */
  get transient(): boolean {
    if (this.status === undefined) return this.code === 'unreachable';
    return this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

/** Any error that a handler throws fails its attempt. This one also says what comes next. */
export class TurnFailure extends Error {
  override readonly name = 'TurnFailure';
  /** Replaces the wait before the next attempt. */
  readonly retryAfterMs: number | undefined;
  /** Gives up the remaining attempts. */
  readonly permanent: boolean;

  constructor(
    message: string,
    options: { retryAfterMs?: number | undefined; permanent?: boolean; cause?: unknown } = {},
  ) {
    super(message, options);
    this.retryAfterMs = options.retryAfterMs;
    this.permanent = options.permanent ?? false;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof InorderError && codes.includes(error.code);
}

export function isTransient(error: unknown): error is InorderError {
  return error instanceof InorderError && error.transient;
}

/** What an operator sees of a handler's error. */
export function describe(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  // By code point, so that the cut leaves no half of an emoji.
  return Array.from(text.slice(0, 2 * ERROR_CHARS))
    .slice(0, ERROR_CHARS)
    .join('');
}
