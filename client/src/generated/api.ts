// Generated from src/api/openapi.json by scripts/generate-client.ts. Do not edit.

export type Schema =
  | Envelope
  | Batch
  | Receipt
  | BatchReceipt
  | Message
  | TurnMessage
  | Skipped
  | PastTurn
  | Turn
  | TurnStatus
  | TurnRecord
  | TurnOutcome
  | ClaimRequest
  | Claim
  | HeartbeatRequest
  | Lease
  | ReplyRequest
  | FailRequest
  | RetryRequest
  | RetryAllRequest
  | RetryAllOutcome
  | Count
  | ReplayRequest
  | ConversationState
  | MissingRange
  | Conversation
  | Leaf
  | LockRequest
  | LockHeartbeatRequest
  | LockReleaseRequest
  | Lock
  | Gap
  | SkipGapRequest
  | Reject
  | RetryRejectRequest
  | Deleted
  | AlertKind
  | Alert
  | Stats
  | SeriesPoint
  | Series
  | Access
  | Health
  | ConversationPage
  | MessagePage
  | LeafPage
  | TurnRecordPage
  | GapPage
  | RejectPage
  | AlertPage
  | TurnEvent
  | TurnAnswer
  | AlertsEvent
  | ProblemCode
  | Problem;
/**
 * Where a turn stands. A replay or split turn that has not run yet is `retrying`, with attempt 0.
 */
export type TurnStatus = "running" | "retrying" | "done" | "failed";
/**
 * `idle`: nothing waits. `ready`: waits for a slot. `running`: a turn is out. `retrying`: waits for its next attempt. `buffering`: waits for a missing seq. `gap`: a flagged gap blocks it. `failed`: a failed turn blocks it. `paused`: an operator holds it.
 */
export type ConversationState =
  "idle" | "ready" | "running" | "retrying" | "buffering" | "gap" | "failed" | "paused";
/**
 * What an alert is about.
 */
export type AlertKind =
  "gap" | "late" | "turn_failed" | "reject" | "backlog" | "canary" | "storage";
/**
 * The stable name of a refusal.
 */
export type ProblemCode =
  | "invalid_json"
  | "unauthorized"
  | "forbidden"
  | "bad_token"
  | "not_found"
  | "method_not_allowed"
  | "stamping_mismatch"
  | "delivery_mismatch"
  | "seq_conflict"
  | "idempotency_conflict"
  | "conversation_changed"
  | "conversation_locked"
  | "lock_lost"
  | "lease_lost"
  | "turn_settled"
  | "push_mode"
  | "wrong_state"
  | "too_large"
  | "invalid_field"
  | "unknown_field"
  | "seq_before_start"
  | "seq_too_far"
  | "unknown_parent"
  | "unavailable"
  | "misconfigured"
  | "not_migrated"
  | "canary_late";

/**
 * A message on its way in: one shape over HTTP and on the queue. Field names also match in any letter case, with or without underscores. A null optional field is absent, and numbers may come as decimal text.
 */
export interface Envelope {
  /**
   * 1 to 256 bytes, exact and case-sensitive; no control characters; not `.` or `..`. An integer means its decimal text.
   */
  conversationId: string;
  /**
   * Any JSON, up to 120,000 bytes and 64 levels. Absent means null.
   */
  body?: unknown;
  /**
   * The producer's own number. Leave it out to have one stamped, from 1. A conversation's first message decides which kind it is.
   */
  seq?: number;
  /**
   * Only with `seq`: the conversation's first number (default 1). Send it on every envelope, since any may arrive first.
   */
  startSeq?: number;
  /**
   * Only without `seq`. Up to 256 bytes, scoped to the conversation. The same key with an equal body is a duplicate and changes nothing.
   */
  idempotencyKey?: string;
  /**
   * Only without `seq`. Append only if this is still the head; 0 for a new conversation.
   */
  expectedSeq?: number;
  /**
   * Only without `seq`. Append only while this lock is held.
   */
  lockToken?: string;
  /**
   * Only without `seq`. The message that this one extends; 0 for a new root. The default is the message before it.
   */
  parentSeq?: number;
  /**
   * Only without `seq`. False on a conversation's first message makes it a plain log, with no turns.
   */
  deliver?: boolean;
}
/**
 * Envelopes that are stored all or not at all, and stamped in array order.
 */
export interface Batch {
  /**
   * @maxItems 1000
   */
  messages: Envelope[];
}
/**
 * What became of an appended message.
 */
export interface Receipt {
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * Its seq, for good. For a duplicate, the original's.
   */
  seq: number;
  /**
   * `duplicate` changed nothing. `late` came after its seq was skipped, and is delivered only by a replay.
   */
  status: "stored" | "duplicate" | "late";
}
/**
 * What became of a batch.
 */
export interface BatchReceipt {
  /**
   * One for each envelope, in the same order.
   */
  results: Receipt[];
}
/**
 * A stored message.
 */
export interface Message {
  /**
   * Its place in the conversation.
   */
  seq: number;
  /**
   * The JSON that was appended.
   */
  body: unknown;
  /**
   * When it was stored.
   */
  receivedAt: string;
  /**
   * The message that this one extends; 0 for a root.
   */
  parentSeq: number | null;
  /**
   * How far it has got.
   */
  status: "waiting" | "running" | "applied" | "failed" | "late";
}
/**
 * A message as a handler gets it.
 */
export interface TurnMessage {
  /**
   * Its place in the conversation.
   */
  seq: number;
  /**
   * The JSON that was appended.
   */
  body: unknown;
  /**
   * When it was stored.
   */
  receivedAt: string;
  /**
   * The message that this one extends; 0 for a root.
   */
  parentSeq: number | null;
}
/**
 * A range that the cursor passed without applying it.
 */
export interface Skipped {
  fromSeq: number;
  toSeq: number;
  /**
   * Why it was passed.
   */
  reason: "gap" | "failed" | "deleted";
}
/**
 * An earlier turn of the same conversation.
 */
export interface PastTurn {
  id: string;
  messages: TurnMessage[];
  /**
   * What its handler answered; null for nothing.
   */
  reply: unknown;
}
/**
 * One attempt at a run of consecutive messages of one conversation, at most 1 MB.
 */
export interface Turn {
  /**
   * The same over all attempts, as are the messages.
   */
  id: string;
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * Counts from 1.
   */
  attempt: number;
  /**
   * Names this attempt in heartbeat, commit, complete and fail.
   */
  token: string;
  /**
   * When the turn is offered again, unless a heartbeat comes first.
   */
  leaseExpiresAt: string;
  /**
   * True when the cursor has already passed these messages.
   */
  replay: boolean;
  /**
   * In seq order.
   */
  messages: TurnMessage[];
  /**
   * What the cursor passed unapplied since the last applied turn.
   */
  skipped: Skipped[];
  /**
   * Up to `HISTORY_TURNS` earlier turns, oldest first, read when the attempt starts.
   */
  history: PastTurn[];
  /**
   * Present only if an earlier attempt committed it: send it and complete.
   */
  reply?: unknown;
}
/**
 * What is on record of a turn.
 */
export interface TurnRecord {
  id: string;
  /**
   * The conversation's id.
   */
  conversationId: string;
  fromSeq: number;
  toSeq: number;
  status: TurnStatus;
  /**
   * The latest attempt's number.
   */
  attempt: number;
  /**
   * The name that the latest claim gave.
   */
  worker: string | null;
  /**
   * Why an attempt last failed.
   */
  lastError: string | null;
  /**
   * What the handler answered; null for nothing.
   */
  reply: unknown;
  /**
   * True when the cursor had already passed its messages.
   */
  replay: boolean;
  /**
   * True when it is what holds its conversation.
   */
  blocking: boolean;
  /**
   * When its first attempt began. Null until then.
   */
  startedAt: string | null;
  /**
   * When it last changed.
   */
  updatedAt: string;
  /**
   * When a retrying turn is next offered.
   */
  nextAttemptAt: string | null;
  /**
   * When a running turn's lease lapses.
   */
  leaseExpiresAt: string | null;
}
/**
 * A turn's status after an action.
 */
export interface TurnOutcome {
  id: string;
  /**
   * `replaced` follows a split.
   */
  status: "running" | "retrying" | "done" | "failed" | "replaced";
}
/**
 * How many turns a worker wants, and how long it will wait.
 */
export interface ClaimRequest {
  /**
   * The most turns to take.
   */
  max?: number;
  /**
   * How long each turn is held without a heartbeat. `TURN_TIMEOUT` is the ceiling.
   */
  leaseMs?: number;
  /**
   * How long to wait when no turn is ready, up to 25 s.
   */
  waitMs?: number;
  /**
   * A name for operators to see, up to 256 bytes.
   */
  worker?: string;
}
/**
 * The turns that a claim took.
 */
export interface Claim {
  /**
   * Each of another conversation. Empty when none was ready in time.
   */
  turns: Turn[];
}
/**
 * Extends an attempt's lease.
 */
export interface HeartbeatRequest {
  /**
   * The attempt's token, from the turn.
   */
  token: string;
  /**
   * The new lease, from now.
   */
  leaseMs?: number;
}
/**
 * An extended lease.
 */
export interface Lease {
  leaseExpiresAt: string;
}
/**
 * Commits or completes a turn.
 */
export interface ReplyRequest {
  /**
   * The attempt's token, from the turn.
   */
  token: string;
  /**
   * Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`.
   */
  reply?: unknown;
}
/**
 * Ends an attempt as failed.
 */
export interface FailRequest {
  /**
   * The attempt's token, from the turn.
   */
  token: string;
  /**
   * Shown to operators as `lastError`.
   */
  error?: string;
  /**
   * Replaces the wait that `RETRY_DELAYS` gives.
   */
  retryAfterMs?: number;
  /**
   * True gives up the remaining attempts.
   */
  permanent?: boolean;
}
/**
 * How to run a turn again.
 */
export interface RetryRequest {
  /**
   * Replace it by one turn per message, to isolate a poison message.
   */
  split?: boolean;
}
/**
 * Which turns to run again.
 */
export interface RetryAllRequest {
  status: "retrying" | "failed";
}
/**
 * How many turns will run again.
 */
export interface RetryAllOutcome {
  count: number;
  /**
   * True when some are left: call again.
   */
  more: boolean;
}
/**
 * How many things an action touched.
 */
export interface Count {
  count: number;
}
/**
 * A range at or below the cursor, of at most 100,000 seqs and 10,000 turns.
 */
export interface ReplayRequest {
  /**
   * The first seq.
   */
  fromSeq: number;
  /**
   * The last seq, included.
   */
  toSeq: number;
}
/**
 * Seqs that are still awaited.
 */
export interface MissingRange {
  fromSeq: number;
  toSeq: number;
  /**
   * When the range may be flagged as a gap.
   */
  deadline: string;
}
/**
 * Where a conversation stands, and why.
 */
export interface Conversation {
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * Its first number.
   */
  startSeq: number;
  /**
   * The highest seq known.
   */
  headSeq: number;
  /**
   * The cursor: every seq up to it is applied, failed or skipped. It starts one below `startSeq`.
   */
  appliedSeq: number;
  /**
   * Stored messages above the cursor.
   */
  backlog: number;
  state: ConversationState;
  /**
   * The ranges that are missing above the cursor.
   */
  missing: MissingRange[];
  /**
   * How many seqs are missing above the cursor.
   */
  missingCount: number;
  /**
   * When its oldest waiting message arrived.
   */
  oldestWaitingAt: string | null;
  /**
   * False for a plain log.
   */
  deliver: boolean;
  paused: boolean;
  /**
   * The seq that it waits on. Null when idle.
   */
  blockingSeq: number | null;
  /**
   * A sentence on what it waits for. Null when idle.
   */
  reason: string | null;
  /**
   * Its open gap.
   */
  gapId: string | null;
  /**
   * The turn that holds it.
   */
  turn: TurnRecord | null;
  /**
   * When a writer's lock lapses.
   */
  lockedUntil: string | null;
}
/**
 * The tip of a branch.
 */
export interface Leaf {
  seq: number;
}
/**
 * How long to hold a lock.
 */
export interface LockRequest {
  /**
   * How long it lasts without a heartbeat. `TURN_TIMEOUT` is the ceiling.
   */
  leaseMs?: number;
}
/**
 * Extends a lock.
 */
export interface LockHeartbeatRequest {
  /**
   * The lock's token.
   */
  token: string;
  /**
   * The new lease, from now.
   */
  leaseMs?: number;
}
/**
 * Gives a lock up.
 */
export interface LockReleaseRequest {
  /**
   * The lock's token.
   */
  token: string;
}
/**
 * The sole right to append to a conversation.
 */
export interface Lock {
  /**
   * Goes on each append as `lockToken`.
   */
  token: string;
  expiresAt: string;
  /**
   * The conversation's head; 0 for a new one.
   */
  headSeq: number;
}
/**
 * A range of seqs that was still missing at its deadline. It keeps its id and range when partly filled.
 */
export interface Gap {
  id: string;
  /**
   * The conversation's id.
   */
  conversationId: string;
  fromSeq: number;
  toSeq: number;
  /**
   * `open` still blocks its conversation.
   */
  status: "open" | "filled" | "skipped";
  flaggedAt: string;
  /**
   * How many of its messages came after it was skipped.
   */
  late: number;
  /**
   * How many of its seqs never arrived before it closed, or are still awaited.
   */
  missing: number;
}
/**
 * How much of a gap to skip.
 */
export interface SkipGapRequest {
  /**
   * Skip only up to this seq. The default is the whole gap.
   */
  throughSeq?: number;
}
/**
 * A queue message that could not be accepted.
 */
export interface Reject {
  id: string;
  /**
   * Its conversation, where the payload names one.
   */
  conversationId: string | null;
  /**
   * The code that an HTTP append would have been refused with.
   */
  code: string;
  /**
   * The cause and the remedy.
   */
  message: string;
  /**
   * What arrived.
   */
  payload: unknown;
  /**
   * `json`: `payload` is the JSON value. `text` and `base64`: it is a string.
   */
  payloadEncoding: "json" | "text" | "base64";
  receivedAt: string;
}
/**
 * A correction for a reject.
 */
export interface RetryRejectRequest {
  envelope?: Envelope;
}
/**
 * What was deleted.
 */
export interface Deleted {
  id: string;
}
/**
 * Something that an operator should know.
 */
export interface Alert {
  id: string;
  kind: AlertKind;
  /**
   * The conversation's id.
   */
  conversationId: string | null;
  text: string;
  raisedAt: string;
  acknowledgedAt: string | null;
}
/**
 * The whole installation at a glance.
 */
export interface Stats {
  /**
   * Stored messages above their cursors.
   */
  backlog: number;
  /**
   * The age of the oldest of them; 0 when none.
   */
  oldestWaitingMs: number;
  /**
   * Turns in flight.
   */
  running: number;
  /**
   * Turns that wait for another attempt.
   */
  retrying: number;
  openGaps: number;
  failedTurns: number;
  /**
   * The share of the last hour's `expectedSeq` requests that lost; 0 when none.
   */
  conflictRate: number;
  rejects: number;
  unacknowledgedAlerts: number;
  /**
   * How many conversations are in each state but `idle`.
   */
  conversations: {
    ready: number;
    running: number;
    retrying: number;
    buffering: number;
    gap: number;
    failed: number;
    paused: number;
  };
  /**
   * The test message that travels producer, queue, consumer and dispatcher.
   */
  canary: {
    status: "ok" | "pending" | "late" | "off";
    lastSeenAt: string | null;
    roundTripMs: number | null;
  };
  /**
   * The size of the database.
   */
  storageBytes: number;
  /**
   * Running counts.
   */
  totals: {
    appended: number;
    applied: number;
    duplicates: number;
    gaps: number;
    late: number;
    rejects: number;
    failedAttempts: number;
    optimisticAppends: number;
    conflicts: number;
    startedTurns: number;
    /**
     * The waits of those turns before their first attempts, added up.
     */
    waitedMs: number;
  };
  /**
   * The server's clock, to work out ages from.
   */
  now: string;
}
/**
 * The counts of one step.
 */
export interface SeriesPoint {
  /**
   * When the step starts.
   */
  at: string;
  appended: number;
  applied: number;
  duplicates: number;
  gaps: number;
  /**
   * The mean wait before a first attempt. Null where no turn started.
   */
  waitMs: number | null;
}
/**
 * Traffic over time.
 */
export interface Series {
  stepMs: number;
  /**
   * Oldest first: 60 for an hour, 96 for a day.
   */
  points: SeriesPoint[];
}
/**
 * What a token may do, and how this Worker is set up.
 */
export interface Access {
  /**
   * `admin` for `API_TOKEN`, `read` for `READ_TOKEN`, `producer` for `PRODUCER_TOKEN`.
   */
  access: "admin" | "read" | "producer";
  /**
   * The `ROLE` setting.
   */
  role: "all" | "producer";
  /**
   * Where messages go next.
   */
  delivery: "webhook" | "binding" | "rust" | "pull" | "queue";
}
/**
 * The database, the settings and the canary are in order.
 */
export interface Health {
  status: "ok";
}
/**
 * One page of conversations.
 */
export interface ConversationPage {
  items: Conversation[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * One page of messages.
 */
export interface MessagePage {
  items: Message[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * One page of leaves.
 */
export interface LeafPage {
  items: Leaf[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * One page of turns.
 */
export interface TurnRecordPage {
  items: TurnRecord[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * One page of gaps.
 */
export interface GapPage {
  items: Gap[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * One page of rejects.
 */
export interface RejectPage {
  items: Reject[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * One page of alerts.
 */
export interface AlertPage {
  items: Alert[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * A pushed turn.
 */
export interface TurnEvent {
  type: "turn";
  timestamp: string;
  data: Turn;
}
/**
 * What a handler may answer a pushed turn with.
 */
export interface TurnAnswer {
  /**
   * Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`.
   */
  reply?: unknown;
  /**
   * True leaves the turn leased until `TURN_TIMEOUT`, to be finished by commit, complete or fail.
   */
  deferred?: boolean;
}
/**
 * Alerts, as posted to `ALERT_URL`.
 */
export interface AlertsEvent {
  type: "alerts";
  timestamp: string;
  /**
   * A summary that a chat webhook can show as it is.
   */
  text: string;
  data: Alert[];
}
/**
 * A refusal, by RFC 9457.
 */
export interface Problem {
  type: string;
  title: string;
  /**
   * The HTTP status.
   */
  status: number;
  code: ProblemCode;
  /**
   * The cause and the remedy. For a writer's conflict, a sentence that its user can be shown.
   */
  detail: string;
  /**
   * The field at fault.
   */
  field?: string;
  /**
   * The place in the batch of the envelope at fault.
   */
  index?: number;
  /**
   * With `conversation_changed`: the head as it is now.
   */
  headSeq?: number;
  /**
   * With `conversation_changed`, for a token that may read: up to 100 messages above `expectedSeq`.
   */
  missed?: Message[];
}
