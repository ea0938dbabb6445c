//! Every bound, with its arithmetic. `docs/limits.md` is the users' view of the same.

use super::time::Span;

// What users may send.

pub const ID_BYTES: usize = 256;
pub const KEY_BYTES: usize = 256;
pub const WORKER_NAME_BYTES: usize = 256;
/// With an escaped id and the field names, an envelope still fits one queue message.
pub const BODY_BYTES: usize = 120_000;
pub const BODY_DEPTH: usize = 64;
pub const BATCH_ENVELOPES: usize = 1_000;
pub const REQUEST_BYTES: usize = 1_500_000;
/// JavaScript's largest exact integer, 2^53 - 1.
pub const MAX_SEQ: i64 = (1 << 53) - 1;
pub const SEQ_JUMP: i64 = 100_000;
pub const ERROR_CHARS: usize = 2_000;
pub const REPLAY_SEQS: i64 = 100_000;
/// About 300 bytes of parameter each, so 3 MB in one batch.
pub const REPLAY_TURNS: usize = 10_000;
pub const CLAIM_WAIT: Span = Span::seconds(25);
pub const RETRY_AFTER: Span = Span::days(1);

// What is handed out.

pub const TURN_BYTES: i64 = 1_000_000;
pub const HISTORY_BYTES: i64 = 1_000_000;
/// `seq`, `parentSeq` (16 digits each), `receivedAt` (26) and the names around a body.
pub const MESSAGE_OVERHEAD: i64 = 110;
/// A turn's id (360), escaped conversation id (512), token, times and names.
pub const TURN_OVERHEAD: i64 = 1_200;
/// A page, a claim or `missed`.
pub const ANSWER_BYTES: i64 = 4_000_000;
pub const PAGE_DEFAULT: i64 = 100;
pub const PAGE_MAX: i64 = 1_000;
pub const MISSED_MESSAGES: i64 = 100;
/// Older ranges are merged beyond this, so that a conversation's row stays small.
pub const SKIPPED_RANGES: usize = 200;

// What Cloudflare enforces, and the local runtime does not.

/// D1 takes 2,000,000 bytes in a value. Longer lists are split over several statements.
pub const PARAMETER_BYTES: usize = 1_800_000;
/// Queues takes 128,000 bytes, some 100 of them its own.
pub const QUEUE_MESSAGE_BYTES: usize = 125_000;
/// `sendBatch` takes 256,000 bytes and 100 messages, each with that overhead.
pub const QUEUE_BATCH_BYTES: usize = 245_000;
pub const QUEUE_BATCH_MESSAGES: usize = 100;
/// An invocation may wait for the headers of six calls; one is left for D1.
pub const CALLS_PER_RUNNER: usize = 5;
/// Statements and calls after which work moves to a fresh invocation. The limit is about 1,000,
/// and the steps already under way may add a few hundred.
pub const INVOCATION_BUDGET: usize = 400;
