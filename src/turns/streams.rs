//! What is kept of a whole stream: its pause, its outage, and its name in its conversations' rows.

use crate::config::Stream;
use crate::conversation::parking;
use crate::invocation::Invocation;
use crate::model::{Result, Span, Time};
use crate::store::{Batch, sql};

const RELABEL_STEP: usize = 1_000;
const LONGEST_BETWEEN_CHECKS: Span = Span::minutes(60);

/// A paused stream starts no turn. Those that are running finish, and messages are still stored.
pub async fn set_paused(invocation: &Invocation, stream: &Stream, paused: bool) -> Result<()> {
    let query = sql!(pause_stream, stream = &stream.name, paused, now = invocation.now());
    Ok(invocation.execute(query).await?)
}

/// `held` is when the outage began and the kind of the handler's last failure, or `None` once it is over.
pub async fn save_outage(
    invocation: &Invocation,
    stream: &Stream,
    held: Option<(Time, String)>,
    suspects: Option<String>,
    alerts: bool,
) -> Result<()> {
    let (stream, now) = (&stream.name, invocation.now());
    let mut batch = Batch::default();
    if held.is_some() && alerts {
        let text = format!(
            "The handler of the stream \"{stream}\" is down or overloaded. Its turns are held, \
             spend no attempts, and resume by themselves once it answers."
        );
        batch.add(sql!(alert_outage, stream, text, now));
    }
    let (since, error) = held.unzip();
    batch.add(sql!(save_outage, stream, since, error, suspects, now));
    Ok(invocation.run(batch).await.map(drop)?)
}

/// After the streams have changed, moves some of the conversations that are not idle to their new
/// stream. Returns how many, and whether there may be more.
pub async fn relabel(invocation: &Invocation) -> Result<(usize, bool)> {
    let (prefixes, now) = (&invocation.settings.streams.prefixes(), invocation.now());
    let mut batch = Batch::default();
    // This has nothing to do with streams, and only shares the round trip of each sweep.
    parking::forget_healed(&mut batch, now);
    batch.add(sql!(note_prefixes, prefixes, now));
    let is_due = batch.add(sql!(labels_are_due, now, longest = LONGEST_BETWEEN_CHECKS));
    if invocation.run(batch).await?.first::<bool>(&is_due)?.is_none() {
        return Ok((0, false));
    }
    let moved = invocation.all::<bool>(sql!(relabel, prefixes, step = RELABEL_STEP)).await?.len();
    if moved < RELABEL_STEP {
        invocation.execute(sql!(relabel_windows, prefixes)).await?;
        invocation.execute(sql!(note_labelled, prefixes, now)).await?;
    }
    Ok((moved, moved == RELABEL_STEP))
}
