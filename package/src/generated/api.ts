// Generated from src/api/openapi.json by scripts/generate-client.ts. Do not edit.

export type Schema =
  | Access
  | AcknowledgeRequest
  | Alert
  | AlertKind
  | AlertPage
  | AlertsEvent
  | Batch
  | BatchReceipt
  | BulkOutcome
  | CancelOutcome
  | CancelRequest
  | Check
  | Claim
  | ClaimRequest
  | CompleteRequest
  | Conversation
  | ConversationPage
  | ConversationState
  | Count
  | Database
  | Deleted
  | Diagnosis
  | DismissGapsRequest
  | Encoding
  | Envelope
  | FailRequest
  | Fate
  | FatePage
  | Forgotten
  | Gap
  | GapPage
  | Health
  | HeartbeatRequest
  | KeyLeftAlone
  | Leaf
  | LeafPage
  | Lease
  | Lock
  | LockHeartbeatRequest
  | LockReleaseRequest
  | LockRequest
  | LowerMarkRequest
  | Message
  | MessagePage
  | MissingEvent
  | MissingRange
  | PastTurn
  | Problem
  | ProblemCode
  | Rebuild
  | RebuildRequest
  | Receipt
  | Reject
  | RejectPage
  | RejectsRequest
  | ReplayGapsRequest
  | ReplayRequest
  | ReplyRequest
  | RetriedReject
  | RetryAllOutcome
  | RetryAllRequest
  | RetryRejectRequest
  | RetryRequest
  | SeqRange
  | Series
  | SeriesPoint
  | SkipAllRequest
  | SkipGapRequest
  | Skipped
  | SourceAnswer
  | Stats
  | Stream
  | StreamPage
  | Tally
  | TruncateRequest
  | Turn
  | TurnAnswer
  | TurnEvent
  | TurnMessage
  | TurnOutcome
  | TurnRecord
  | TurnRecordPage
  | TurnStatus
  | Upcoming
  | UpcomingPage;
export type AlertKind =
  | "gap"
  | "late"
  | "turn_failed"
  | "reject"
  | "backlog"
  | "canary"
  | "storage"
  | "stale"
  | "outage"
  | "parked"
  | "numbering";
/**
 * `idle`: nothing waits. `ready`: waits for a slot. `running`: a turn is out. `retrying`: waits for its next attempt. `buffering`: waits for a missing seq. `gap`: a flagged gap blocks it. `failed`: a failed turn blocks it. `paused`: an operator holds it.
 */
export type ConversationState =
  "idle" | "ready" | "running" | "retrying" | "buffering" | "gap" | "failed" | "paused";
/**
 * Where a turn stands. A replay or split turn that has not run yet is `retrying`, with attempt 0. A `superseded` turn was restarted by a newer message, and another turn has its messages.
 */
export type TurnStatus = "running" | "retrying" | "done" | "failed" | "superseded";
export type Encoding = "json" | "text" | "base64";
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
  | "conversation_changed"
  | "conversation_locked"
  | "delivery_mismatch"
  | "idempotency_conflict"
  | "lease_lost"
  | "lock_lost"
  | "push_mode"
  | "replay_not_allowed"
  | "seq_conflict"
  | "stale"
  | "stamping_mismatch"
  | "turn_settled"
  | "wrong_state"
  | "too_large"
  | "invalid_field"
  | "seq_before_start"
  | "seq_too_far"
  | "statement_failed"
  | "unknown_field"
  | "unknown_parent"
  | "canary_late"
  | "database_full"
  | "misconfigured"
  | "not_committing"
  | "not_migrated"
  | "over_quota"
  | "unavailable";

/**
 * What a token may do, and how this Worker is set up.
 */
export interface Access {
  /**
   * `admin` for `API_TOKEN`, `read` for `READ_TOKEN`, `producer` for `PRODUCER_TOKEN`, and `pull` for `PULL_TOKEN`.
   */
  access: "admin" | "read" | "producer" | "pull";
  /**
   * Where the default stream's messages go next.
   */
  delivery: "webhook" | "binding" | "rust" | "javascript" | "pull" | "queue";
  /**
   * The `ROLE` setting.
   */
  role: "all" | "producer";
}
/**
 * Which alerts to acknowledge.
 */
export interface AcknowledgeRequest {
  /**
   * Only those of this conversation.
   */
  conversationId?: string;
  /**
   * Only those of this kind.
   */
  kind?:
    | "gap"
    | "late"
    | "turn_failed"
    | "reject"
    | "backlog"
    | "canary"
    | "storage"
    | "stale"
    | "outage"
    | "parked"
    | "numbering";
  /**
   * Only those of this stream.
   */
  stream?: string;
  /**
   * Leaves out the alerts that came after this one, which you have not seen.
   */
  throughId?: string;
}
/**
 * Something that an operator should know.
 */
export interface Alert {
  acknowledgedAt: string | null;
  /**
   * Null if it is about no single conversation.
   */
  conversationId: string | null;
  /**
   * The gap that it is about.
   */
  gapId: string | null;
  id: string;
  kind: AlertKind;
  raisedAt: string;
  /**
   * The reject that it is about, or the first of them.
   */
  rejectId: string | null;
  /**
   * The first seq that it is about.
   */
  seq: number | null;
  /**
   * Null if it is about the whole installation.
   */
  stream: string | null;
  text: string;
  /**
   * The turn that it is about.
   */
  turnId: string | null;
}
/**
 * One page of a list.
 */
export interface AlertPage {
  items: Alert[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * Alerts, as posted to `ALERT_URL`.
 */
export interface AlertsEvent {
  data: Alert[];
  /**
   * A summary that a chat webhook can show as it is.
   */
  text: string;
  timestamp: string;
  type: "alerts";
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
 * A message on its way in: one shape over HTTP and on the queue. Field names also match in any letter case, with or without underscores. A null optional field is absent, and numbers may come as decimal text.
 */
export interface Envelope {
  /**
   * Any JSON, up to 120,000 bytes and 64 levels. Absent means null.
   */
  body?: unknown;
  /**
   * 1 to 256 bytes, exact and case-sensitive; no control characters; not `.` or `..`. An integer means its decimal text.
   */
  conversationId: string;
  /**
   * Only without `seq`. False on a conversation's first message makes it a plain log, with no turns.
   */
  deliver?: boolean;
  /**
   * Only without `seq`. Append only if this is still the head; 0 for a new conversation.
   */
  expectedSeq?: number;
  /**
   * Only without `seq`. Up to 256 bytes, scoped to the conversation. The same key with an equal body is a duplicate and changes nothing.
   */
  idempotencyKey?: string;
  /**
   * Only without `seq`. Append only while this lock is held.
   */
  lockToken?: string;
  /**
   * Only without `seq`. The message that this one extends; 0 for a new root. The default is the message before it.
   */
  parentSeq?: number;
  /**
   * The producer's own number. Leave it out to have one stamped, from 1. A conversation's first message decides which kind it is.
   */
  seq?: number;
  /**
   * Only with `seq`: the conversation's first number. The default is `START_SEQ`. Send it on every envelope, since any may arrive first.
   */
  startSeq?: number;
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
 * What became of an appended message.
 */
export interface Receipt {
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * Its seq, for good. For a duplicate, the original's. 0 for an event that is `held` or `stale`.
   */
  seq: number;
  /**
   * What became of an accepted message. `stored`: It is in the log, and will be delivered. `late`: Its seq had been skipped. It is in the log, and only a replay delivers it. `duplicate`: It was there already, and nothing has changed. `held`: Its stream has `orderBy`. It is stored, and gets its seq when its window ends. `stale`: Its key has released a newer event. It is kept as a reject, and is not delivered.
   */
  status: "stored" | "late" | "duplicate" | "held" | "stale";
}
/**
 * How many things a bulk action took.
 */
export interface BulkOutcome {
  count: number;
  /**
   * True when some are left: call again.
   */
  more: boolean;
}
/**
 * What a cancel gave up.
 */
export interface CancelOutcome {
  /**
   * How many waiting messages were given up with `dropBacklog`.
   */
  dropped: number;
  /**
   * Null if there was no turn, or it had committed.
   */
  turnId: string | null;
}
/**
 * How much to give up.
 */
export interface CancelRequest {
  /**
   * Also give up the messages that wait behind the current turn.
   */
  dropBacklog?: boolean;
  /**
   * How many messages you saw behind it. If more would be dropped, the answer is the same.
   */
  maxDropped?: number;
  /**
   * The turn that you saw. If it is no longer the current one, the answer is `conversation_changed`.
   */
  turnId?: string;
}
/**
 * One check of a diagnosis.
 */
export interface Check {
  /**
   * What was found.
   */
  detail: string;
  /**
   * `schema`, `guard`, `writes`, `canary` and `distance`, once for each database; then `settings`, `databases` and `streams`.
   */
  name: string;
  ok: boolean;
  /**
   * What to do about it. Null if it is in order.
   */
  remedy: string | null;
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
 * One attempt at a run of consecutive messages of one conversation, at most 1 MB.
 */
export interface Turn {
  /**
   * Counts from 1.
   */
  attempt: number;
  /**
   * Tells the conversation from an earlier one with this id, which was forgotten. Absent if it began under release 0.1.0.
   */
  conversationBeganAt?: string;
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * The binding of the conversation's database, where a handler's statements run.
   */
  database: string;
  /**
   * Up to `HISTORY_TURNS` earlier turns, oldest first, read when the attempt starts.
   */
  history: PastTurn[];
  /**
   * The same over all attempts, as are the messages.
   */
  id: string;
  /**
   * The conversation's id without its stream's prefix.
   */
  key: string;
  /**
   * When the turn is offered again, unless a heartbeat comes first.
   */
  leaseExpiresAt: string;
  /**
   * In seq order.
   */
  messages: TurnMessage[];
  /**
   * True when the cursor has passed them: in a replay, and where they came late or had been skipped.
   */
  outOfOrder: boolean;
  /**
   * True when these messages have been applied before.
   */
  replay: boolean;
  /**
   * Present only if an earlier attempt committed it: send it and complete.
   */
  reply?: unknown;
  /**
   * What the cursor passed unapplied since the last applied turn.
   */
  skipped: Skipped[];
  stream: string;
  /**
   * Names this attempt in heartbeat, commit, complete and fail.
   */
  token: string;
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
 * A message as a handler gets it.
 */
export interface TurnMessage {
  /**
   * The JSON that was appended.
   */
  body: unknown;
  /**
   * The message that this one extends; 0 for a root.
   */
  parentSeq: number;
  /**
   * When it was stored.
   */
  receivedAt: string;
  /**
   * Its place in the conversation.
   */
  seq: number;
  /**
   * Present under `onStale: deliver`, if its key had released a newer event.
   */
  stale?: boolean;
}
/**
 * Seqs that the cursor passed without applying them.
 */
export interface Skipped {
  fromSeq: number;
  /**
   * Why the cursor passed a seq without applying it. `gap`: It never arrived, or not in time. `failed`: Its turn was given up. `deleted`: The conversation was erased.
   */
  reason: "gap" | "failed" | "deleted";
  toSeq: number;
}
/**
 * How many turns a worker wants, and how long it will wait.
 */
export interface ClaimRequest {
  /**
   * How long each turn is held without a heartbeat. `TURN_TIMEOUT` is the ceiling.
   */
  leaseMs?: number;
  /**
   * The most turns to take.
   */
  max?: number;
  /**
   * Take only from this stream. The default is every stream that has no handler.
   */
  stream?: string;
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
 * Completes a turn.
 */
export interface CompleteRequest {
  /**
   * Shown to operators as `lastError`, such as why there is no reply.
   */
  note?: string;
  /**
   * Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`. With a longer one, in a request of up to 1.5 MB, the turn is still done, and `lastError` says why it has no reply.
   */
  reply?: unknown;
  /**
   * The attempt's token, from the turn.
   */
  token: string;
}
/**
 * Where a conversation stands, and why.
 */
export interface Conversation {
  /**
   * The cursor: every seq up to it is applied, failed or skipped. It starts one below `startSeq`.
   */
  appliedSeq: number;
  /**
   * Stored messages above the cursor.
   */
  backlog: number;
  /**
   * The seq that it waits on. Null when idle.
   */
  blockingSeq: number | null;
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * False for a plain log.
   */
  deliver: boolean;
  /**
   * Its open gap.
   */
  gapId: string | null;
  /**
   * The highest seq known.
   */
  headSeq: number;
  /**
   * When a writer's lock lapses.
   */
  lockedUntil: string | null;
  /**
   * True if that gap is so wide that a seq is likely to be a mistake, which a truncate undoes.
   */
  looksWild: boolean;
  /**
   * The ranges that are missing above the cursor: the first 1,000, or 20 in a list.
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
  paused: boolean;
  /**
   * A sentence or two on what it waits for. Null when idle.
   */
  reason: string | null;
  /**
   * Its first number.
   */
  startSeq: number;
  state: ConversationState;
  stream: string;
  /**
   * The turn that holds it.
   */
  turn: TurnRecord | null;
}
/**
 * Seqs that are still awaited.
 */
export interface MissingRange {
  /**
   * When the range may be flagged as a gap. It moves while the messages may only be delayed.
   */
  deadline: string;
  fromSeq: number;
  toSeq: number;
}
/**
 * What is on record of a turn.
 */
export interface TurnRecord {
  /**
   * The latest attempt's number.
   */
  attempt: number;
  /**
   * True when it is what holds its conversation.
   */
  blocking: boolean;
  /**
   * True if it was given up by cancelling its conversation.
   */
  cancelled: boolean;
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * True once it has been skipped or cancelled. Its status stays `failed`, but it is left out of `failedTurns` and of retrying in bulk.
   */
  dismissed: boolean;
  fromSeq: number;
  id: string;
  /**
   * Why an attempt last failed.
   */
  lastError: string | null;
  /**
   * When a running turn's lease lapses.
   */
  leaseExpiresAt: string | null;
  /**
   * When a retrying turn is next offered.
   */
  nextAttemptAt: string | null;
  /**
   * True when the cursor had already passed its messages.
   */
  replay: boolean;
  /**
   * What the handler answered; null for nothing.
   */
  reply: unknown;
  /**
   * When its first attempt began. Null until then.
   */
  startedAt: string | null;
  status: TurnStatus;
  stream: string;
  toSeq: number;
  /**
   * When it last changed.
   */
  updatedAt: string;
  /**
   * The name that the latest claim gave.
   */
  worker: string | null;
}
/**
 * One page of a list.
 */
export interface ConversationPage {
  items: Conversation[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * How many things an action touched.
 */
export interface Count {
  count: number;
}
/**
 * One of `INORDER_DATABASES`.
 */
export interface Database {
  /**
   * Its part of `backlog`. Null if it did not answer.
   */
  backlog: number | null;
  binding: string;
  /**
   * Its size. Null if it did not answer.
   */
  bytes: number | null;
  /**
   * False if it did not answer. Where there are several, also if it is full or its dispatcher is not committing; for a single one, `/healthz` tells that.
   */
  healthy: boolean;
}
/**
 * What was deleted.
 */
export interface Deleted {
  id: string;
}
/**
 * Whether the installation works, check by check.
 */
export interface Diagnosis {
  /**
   * Those that need the database are left out if `schema` fails.
   */
  checks: Check[];
}
/**
 * Which gaps to dismiss.
 */
export interface DismissGapsRequest {
  /**
   * Only those of this conversation.
   */
  conversationId?: string;
  /**
   * Leaves out gaps whose `flaggedAt` is later, which you have not seen.
   */
  flaggedThrough?: string;
  /**
   * Only those of this stream.
   */
  stream?: string;
}
/**
 * Ends an attempt as failed.
 */
export interface FailRequest {
  /**
   * Shown to operators as `lastError`.
   */
  error?: string;
  /**
   * True gives up the remaining attempts.
   */
  permanent?: boolean;
  /**
   * Replaces the wait that `RETRY_DELAYS` gives.
   */
  retryAfterMs?: number;
  /**
   * The attempt's token, from the turn.
   */
  token: string;
}
/**
 * Consecutive seqs that have the same fate.
 */
export interface Fate {
  /**
   * `late`: came after it was skipped, and is not delivered. `replaying`: a replay is waiting or running. `missing`: still waited for. `lost`: given up, and never came. `erased`: erased or expired.
   */
  fate:
    | "applied"
    | "waiting"
    | "running"
    | "failed"
    | "late"
    | "replaying"
    | "missing"
    | "lost"
    | "erased";
  fromSeq: number;
  /**
   * The gap that they lie in, if they are missing, lost, late or being replayed.
   */
  gapId: string | null;
  toSeq: number;
}
/**
 * One page of a list.
 */
export interface FatePage {
  items: Fate[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * A conversation of which nothing is left.
 */
export interface Forgotten {
  /**
   * The conversation's id.
   */
  conversationId: string;
  forgotten: boolean;
}
/**
 * A range of seqs that was still missing at its deadline. It keeps its id and range when partly filled. Each of its lists of ranges stops at 1,000, or at 20 on a page of gaps.
 */
export interface Gap {
  /**
   * The seqs that are still waited for.
   */
  awaiting: SeqRange[];
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * True once somebody has seen this loss and accepted it.
   */
  dismissed: boolean;
  flaggedAt: string;
  fromSeq: number;
  id: string;
  /**
   * How many of its messages came after it was skipped.
   */
  late: number;
  /**
   * True if it is open, and so wide beside what waits above it that a seq is likely to be a mistake. Truncate the conversation then, since skipping would make every real message late.
   */
  looksWild: boolean;
  /**
   * The seqs that were given up, and never came.
   */
  lost: SeqRange[];
  /**
   * How many of its seqs never arrived before it closed, or are still awaited.
   */
  missing: number;
  /**
   * While it is open: how many later seqs of its conversation are missing too, and wait to be flagged.
   */
  missingBehind: number;
  /**
   * What has become of a replay of its late messages that has not gone through.
   */
  replay: "waiting" | "failed" | null;
  /**
   * `open` still blocks its conversation.
   */
  status: "open" | "filled" | "skipped";
  stream: string;
  toSeq: number;
  /**
   * The messages that came late, and have no replay done or under way.
   */
  undelivered: SeqRange[];
}
/**
 * Consecutive seqs, both ends included.
 */
export interface SeqRange {
  fromSeq: number;
  toSeq: number;
}
/**
 * One page of a list.
 */
export interface GapPage {
  items: Gap[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * The database, the settings, the dispatcher and the canary are in order.
 */
export interface Health {
  status: "ok";
}
/**
 * Extends an attempt's lease.
 */
export interface HeartbeatRequest {
  /**
   * The new lease, from now.
   */
  leaseMs?: number;
  /**
   * The attempt's token, from the turn.
   */
  token: string;
}
/**
 * A key that a rebuild has not touched.
 */
export interface KeyLeftAlone {
  key: string;
  /**
   * Why a key was not rebuilt. `incomplete`: its early events have expired or been erased, or came before inorder did. `paused`: its events could not have followed its `reset`. `reset_failed`: `reset` threw, or D1 refused its statements. `too_long`: it would take over 10,000 turns.
   */
  reason: "incomplete" | "paused" | "reset_failed" | "too_long";
}
/**
 * The tip of a branch.
 */
export interface Leaf {
  seq: number;
}
/**
 * One page of a list.
 */
export interface LeafPage {
  items: Leaf[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * An extended lease.
 */
export interface Lease {
  leaseExpiresAt: string;
}
/**
 * The sole right to append to a conversation.
 */
export interface Lock {
  expiresAt: string;
  /**
   * The conversation's head; 0 for a new one.
   */
  headSeq: number;
  /**
   * Goes on each append as `lockToken`.
   */
  token: string;
}
/**
 * Extends a lock.
 */
export interface LockHeartbeatRequest {
  /**
   * The new lease, from now.
   */
  leaseMs?: number;
  /**
   * The lock's token.
   */
  token: string;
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
 * How long to hold a lock.
 */
export interface LockRequest {
  /**
   * How long it lasts without a heartbeat. `TURN_TIMEOUT` is the ceiling.
   */
  leaseMs?: number;
}
/**
 * How far to lower a key's mark.
 */
export interface LowerMarkRequest {
  /**
   * A value as `orderBy` gives it. Without one, the key forgets its mark, and any event is next.
   */
  to?: unknown;
}
/**
 * A stored message.
 */
export interface Message {
  /**
   * The JSON that was appended.
   */
  body: unknown;
  /**
   * The message that this one extends; 0 for a root.
   */
  parentSeq: number | null;
  /**
   * When it was stored.
   */
  receivedAt: string;
  /**
   * Its place in the conversation.
   */
  seq: number;
  /**
   * How far it has got.
   */
  status: "waiting" | "running" | "applied" | "failed" | "late";
}
/**
 * One page of a list.
 */
export interface MessagePage {
  items: Message[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * A request for missing messages.
 */
export interface MissingEvent {
  /**
   * Consecutive seqs, both ends included.
   */
  data: {
    /**
     * The conversation's id.
     */
    conversationId: string;
    fromSeq: number;
    toSeq: number;
  };
  timestamp: string;
  type: "missing";
}
/**
 * A refusal, by RFC 9457.
 */
export interface Problem {
  code: ProblemCode;
  /**
   * For a batch that spans databases: the places of the envelopes that were stored all the same.
   */
  committed?: number[];
  /**
   * The cause and the remedy. For a writer's conflict, a sentence that its user can be shown.
   */
  detail: string;
  /**
   * The field at fault.
   */
  field?: string;
  /**
   * With `conversation_changed`: the head as it is now.
   */
  headSeq?: number;
  /**
   * The place in the batch of the envelope at fault.
   */
  index?: number;
  /**
   * With `conversation_changed`, for a token that may read: up to 100 messages above `expectedSeq`.
   */
  missed?: Message[];
  /**
   * With `idempotency_conflict`: the message that first had the key.
   */
  seq?: number;
  /**
   * The HTTP status.
   */
  status: number;
  title: string;
  type: string;
}
/**
 * A stream's latest rebuild.
 */
export interface Rebuild {
  /**
   * Their events, with any that still wait for their turn.
   */
  eventsApplied: number;
  finishedAt: string | null;
  /**
   * Null if it is for every key.
   */
  key: string | null;
  keysLeftAlone: number;
  keysRebuilt: number;
  /**
   * The first 100 of them.
   */
  leftAlone: KeyLeftAlone[];
  startedAt: string;
  state: "running" | "done";
}
/**
 * What to rebuild.
 */
export interface RebuildRequest {
  /**
   * Only this key, without the stream's prefix. The default is every key.
   */
  key?: string;
}
/**
 * A queue message that could not be accepted.
 */
export interface Reject {
  /**
   * The code that an HTTP append would have been refused with.
   */
  code: string;
  /**
   * Its conversation, where the payload names one.
   */
  conversationId: string | null;
  id: string;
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
  stream: string;
}
/**
 * One page of a list.
 */
export interface RejectPage {
  items: Reject[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * Which rejects to act on.
 */
export interface RejectsRequest {
  /**
   * Only those with this code.
   */
  code?: string;
  /**
   * Only those of this conversation.
   */
  conversationId?: string;
  /**
   * Only those of this stream.
   */
  stream?: string;
  /**
   * Leaves out the rejects that came after this one, which you have not seen.
   */
  throughId?: string;
}
/**
 * Which gaps to replay the late messages of.
 */
export interface ReplayGapsRequest {
  /**
   * Only those of this conversation.
   */
  conversationId?: string;
  /**
   * Only gaps that are, or are not, dismissed.
   */
  dismissed?: boolean;
  /**
   * Only those of this stream.
   */
  stream?: string;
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
 * Commits a turn.
 */
export interface ReplyRequest {
  /**
   * Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`.
   */
  reply?: unknown;
  /**
   * The attempt's token, from the turn.
   */
  token: string;
}
/**
 * The receipt of a reject's first envelope, and those of them all.
 */
export interface RetriedReject {
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * Only where there were several envelopes: one for each, in the same order.
   */
  results?: Receipt[];
  /**
   * Its seq, for good. For a duplicate, the original's. 0 for an event that is `held` or `stale`.
   */
  seq: number;
  /**
   * What became of an accepted message. `stored`: It is in the log, and will be delivered. `late`: Its seq had been skipped. It is in the log, and only a replay delivers it. `duplicate`: It was there already, and nothing has changed. `held`: Its stream has `orderBy`. It is stored, and gets its seq when its window ends. `stale`: Its key has released a newer event. It is kept as a reject, and is not delivered.
   */
  status: "stored" | "late" | "duplicate" | "held" | "stale";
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
 * Which turns to run again. Dismissed ones are left out.
 */
export interface RetryAllRequest {
  /**
   * Only those of this conversation.
   */
  conversationId?: string;
  /**
   * Only turns that are, or are not, queued, as in the list of turns.
   */
  queued?: boolean;
  status: "retrying" | "failed";
  /**
   * Only those of this stream.
   */
  stream?: string;
  /**
   * Leaves out turns whose `updatedAt` is later, which you have not seen.
   */
  updatedThrough?: string;
}
/**
 * A correction for a reject.
 */
export interface RetryRejectRequest {
  /**
   * With `false`, a seq that would open a new gap is refused, as `seq_too_far`.
   */
  allowGap?: boolean;
  /**
   * What to append in place of its payload: an envelope, or several.
   */
  envelope?: Envelope | Envelope[];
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
 * Traffic over time.
 */
export interface Series {
  /**
   * Oldest first: 60 for an hour, 96 for a day.
   */
  points: SeriesPoint[];
  stepMs: number;
}
/**
 * The counts of one step.
 */
export interface SeriesPoint {
  appended: number;
  applied: number;
  /**
   * When the step starts.
   */
  at: string;
  duplicates: number;
  gaps: number;
  /**
   * The mean wait before a first attempt. Null where no turn started.
   */
  waitMs: number | null;
}
/**
 * Which failed turns to give up.
 */
export interface SkipAllRequest {
  /**
   * Only those of this conversation.
   */
  conversationId?: string;
  status?: "failed";
  /**
   * Only those of this stream.
   */
  stream?: string;
  /**
   * Leaves out turns whose `updatedAt` is later, which you have not seen.
   */
  updatedThrough?: string;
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
 * The missing messages that a source has found: all of them, or some.
 */
export interface SourceAnswer {
  /**
   * Envelopes with their `seq`. For a stream that has `keyPath`, they may be events in its own shape.
   */
  messages: unknown[];
  /**
   * Only a producer Worker says this. An erase then fails for as long as that Worker has the text.
   */
  producer?: boolean;
}
/**
 * The whole installation at a glance, or one stream. `conflictRate`, `canary`, `storageBytes` and `totals` are always the whole installation's.
 */
export interface Stats {
  /**
   * Stored messages above their cursors.
   */
  backlog: number;
  /**
   * The test message that travels producer, queue, consumer and dispatcher.
   */
  canary: {
    lastSeenAt: string | null;
    roundTripMs: number | null;
    /**
     * `pending`: None has come back yet.
     */
    status: "ok" | "late" | "off" | "pending";
  };
  /**
   * The share of the last hour's `expectedSeq` requests that lost; 0 when none.
   */
  conflictRate: number;
  /**
   * How many conversations are in each state but `idle`.
   */
  conversations: {
    buffering: number;
    failed: number;
    gap: number;
    paused: number;
    ready: number;
    retrying: number;
    running: number;
  };
  /**
   * When the oldest of these counts was taken. It is before `now` only where over 10,000 things are waiting or stuck: counts of 100 or more are then kept for a while.
   */
  countedAt: string;
  /**
   * Each database. The other figures leave out one that did not answer.
   */
  databases: Database[];
  /**
   * Failed turns that are not dismissed.
   */
  failedTurns: number;
  /**
   * Those of them whose gap has closed.
   */
  lostMessages: number;
  /**
   * Messages that are awaited or lost, in gaps that are not dismissed.
   */
  missingMessages: number;
  /**
   * The server's clock, to work out ages from.
   */
  now: string;
  /**
   * The age of the oldest of them; 0 when none.
   */
  oldestWaitingMs: number;
  openGaps: number;
  rejects: number;
  /**
   * Turns that wait for another attempt.
   */
  retrying: number;
  /**
   * Turns in flight.
   */
  running: number;
  /**
   * The size of the databases.
   */
  storageBytes: number;
  totals: Tally;
  unacknowledgedAlerts: number;
  /**
   * Late messages that wait for a replay, in gaps that are not dismissed.
   */
  undeliveredMessages: number;
}
export interface Tally {
  appended: number;
  applied: number;
  /**
   * Those of them that lost.
   */
  conflicts: number;
  duplicates: number;
  failedAttempts: number;
  gaps: number;
  late: number;
  /**
   * Requests that carried `expectedSeq`.
   */
  optimisticAppends: number;
  rejects: number;
  /**
   * Missing messages that were fetched back from their source.
   */
  repaired: number;
  startedTurns: number;
  /**
   * Turns that a newer message restarted.
   */
  superseded: number;
  /**
   * Summed over the started turns, from the first message's arrival.
   */
  waitedMs: number;
}
/**
 * The conversations whose ids start with one prefix, and the rules that they follow.
 */
export interface Stream {
  /**
   * Whether its handler is `apply`.
   */
  applies: boolean;
  /**
   * Stored messages above their cursors.
   */
  backlog: number;
  /**
   * Whether it has `reset`.
   */
  canRebuild: boolean;
  /**
   * Events that were emitted to it with a `delay`, counted likewise.
   */
  delayedEvents: number;
  /**
   * Where messages go next. `rust` and `javascript` are handlers in the same Worker.
   */
  delivery: "webhook" | "binding" | "rust" | "javascript" | "pull" | "queue";
  /**
   * Emitted events that are due, and about to join it.
   */
  emittedEvents: number;
  /**
   * The bad settings that stop it, if there are any.
   */
  fault: string | null;
  /**
   * Events that wait out their reorder window, counted up to 10,000 in each database.
   */
  heldEvents: number;
  /**
   * When its handler's outage began, while it lasts.
   */
  heldSince: string | null;
  /**
   * The kind of the handler's last failure in that outage, or else the error of a turn that is retrying.
   */
  lastError: string | null;
  name: string;
  /**
   * The age of the oldest of them; 0 when none.
   */
  oldestWaitingMs: number;
  /**
   * `counter`: it has `seq`. `value`: it has `orderBy`. `arrival`: it has neither.
   */
  orderedBy: "counter" | "value" | "arrival";
  /**
   * Empty for `default`, which has every conversation that no other stream takes.
   */
  prefix: string;
  rebuild: Rebuild | null;
  /**
   * Turns that wait for another attempt.
   */
  retrying: number;
  /**
   * Turns in flight.
   */
  running: number;
  /**
   * The settings in force, by their names in camelCase. It has no secret and no URL.
   */
  settings: unknown;
  /**
   * `held`: its handler is taken to be down, and is probed. `paused`: an operator holds it. `stopped`: it has a bad setting.
   */
  state: "active" | "held" | "paused" | "stopped";
  /**
   * Events that `orderBy` gave the same value as the one before. They kept their order of arrival.
   */
  ties: number;
}
/**
 * One page of a list.
 */
export interface StreamPage {
  items: Stream[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * Where to cut a conversation off.
 */
export interface TruncateRequest {
  /**
   * The highest seq to keep.
   */
  afterSeq: number;
  /**
   * How many messages you saw above it. If there are more, the answer is `conversation_changed`.
   */
  maxCount?: number;
}
/**
 * What a handler may answer a pushed turn with.
 */
export interface TurnAnswer {
  /**
   * True leaves the turn leased until `TURN_TIMEOUT`, to be finished by commit, complete or fail.
   */
  deferred?: boolean;
  /**
   * Any JSON up to 120,000 bytes, stored with the turn and shown in later turns' `history`.
   */
  reply?: unknown;
}
/**
 * A pushed turn.
 */
export interface TurnEvent {
  data: Turn;
  timestamp: string;
  type: "turn";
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
 * One page of a list.
 */
export interface TurnRecordPage {
  items: TurnRecord[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
/**
 * An event that is still to join its conversation.
 */
export interface Upcoming {
  /**
   * Null if it is over 4,000 bytes.
   */
  body: unknown;
  /**
   * The conversation's id.
   */
  conversationId: string;
  /**
   * When it goes. A held event goes sooner if a later one does, and later while its queue is behind.
   */
  dueAt: string;
  /**
   * `held`: it waits out its reorder window. `delayed`: it was emitted with a `delay`.
   */
  kind: "held" | "delayed";
  /**
   * What `orderBy` gave for a held event.
   */
  orderValue: unknown;
  /**
   * The conversation that emitted a delayed event.
   */
  source: string | null;
}
/**
 * One page of a list.
 */
export interface UpcomingPage {
  items: Upcoming[];
  /**
   * Pass it as `cursor` for the next page. Null on the last.
   */
  nextCursor: string | null;
}
