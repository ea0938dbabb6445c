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
/// A few messages above a wider hole than this are taken for wild.
pub const WIDEST_TAME_HOLE: i64 = 100;
/// A counter does not start this high, and a timestamp or a sparse id does.
pub const IMPLAUSIBLE_SEQ: i64 = 1_000_000_000;
/// The longest `delay` of `emit`.
pub const FOLLOW_UP_DELAY: Span = Span::days(366);
pub const ERROR_CHARS: usize = 2_000;
/// How much a reject keeps of what the user's own function threw.
pub const THROWN_CHARS: usize = 300;
pub const REPLAY_SEQS: i64 = 100_000;
/// About 300 bytes of parameter each, so 3 MB in one batch.
pub const REPLAY_TURNS: usize = 10_000;
pub const CLAIM_WAIT: Span = Span::seconds(25);
pub const RETRY_AFTER: Span = Span::days(1);
pub const DATABASES: usize = 64;
pub const STREAMS: usize = 32;
pub const STREAM_NAME_BYTES: usize = 64;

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
/// Batches and calls after which work moves to a fresh invocation. D1 allows 1,000 queries, of
/// which a batch is one, and the steps already under way may add a few hundred.
pub const INVOCATION_BUDGET: usize = 400;
/// D1 gives a batch 30 seconds, but by then everything behind it has waited too long.
pub const BATCH_TIMEOUT: Span = Span::seconds(10);

// What may be in memory. The aim is 64 MB of an isolate's 128, and a byte has some five copies.

/// Requests that are being read or stored: four of the largest.
pub const INCOMING_BYTES: usize = 4 * REQUEST_BYTES;
/// Handlers' answers that are on their way to the dispatcher.
pub const ANSWERS_BYTES: usize = 2_000_000;

/// The dispatcher's bounds. They are values so that the simulation can make them small, and cross
/// them with few conversations.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Appends that wait for a round.
    pub waiting_append_bytes: usize,
    /// Outcomes that wait for a round. Beyond this, runners are left to hold theirs.
    pub waiting_outcome_bytes: usize,
    /// Turns that are claimed, and not yet with a runner. Beyond this, no more are claimed.
    pub unsent_turn_bytes: usize,
    pub outcomes_per_round: usize,
    /// Overdue conversations of each kind and stream that one step deals with.
    pub overdue_per_step: usize,
    /// The longest row of messages or turns that SQLite keeps whole in its page.
    pub row_bytes: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            waiting_append_bytes: 6_000_000,
            waiting_outcome_bytes: 2_000_000,
            unsent_turn_bytes: 2_000_000,
            outcomes_per_round: 500,
            overdue_per_step: 200,
            row_bytes: 1_002,
        }
    }
}

/// Of `STORAGE_LIMIT`. From here on an alert is out, and every write first learns the database's size.
pub const STORAGE_WARNING_PERCENT: i64 = 80;
/// From here on no new message is taken. The rest is for the user's tables, and for deleting.
pub const STORAGE_STOP_PERCENT: i64 = 90;
