//! Stopping a key whose sender does not count as its stream expects. Going on would apply events
//! over the wrong state, so the conversation is paused, with the reason beside it.

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::alerts::{AlertKind, NewAlert};
use crate::config::StartSeq;
use crate::invocation::Invocation;
use crate::model::to_json;
use crate::store::{Batch, StoreError, sql};

/// Of two causes, the later one here is kept, since less can be done about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Seq 0 has come before anything was delivered, and is stored.
    Zero,
    /// Seq 0 has come too late, and is refused.
    LateZero,
    /// A stored seq has come again with another body.
    Conflict,
}

impl Stop {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Zero => {
                "Its sender counts from 0. Set `startSeq: 0` on its stream, and it goes on from 0 by itself."
            }
            Self::LateZero => {
                "Its sender counts from 0, and seq 0 came after later ones had been delivered. Set \
                 `startSeq: 0` on its stream for new keys. For this one, look at its reject, and then resume it."
            }
            Self::Conflict => {
                "A seq came again with another body, so its sender may have started counting again. \
                 If so, forget the conversation and send the new run again. If it was one stray \
                 message, resume it."
            }
        }
    }
}

impl Plan<'_> {
    /// Goes after the write that may make these conversations.
    pub(super) fn write_stops(&self, batch: &mut Batch) {
        let stops = self.stops.iter().map(|(id, stop)| {
            let news = format!("has been paused. {}", stop.reason());
            (id, stop, NewAlert::about(id, AlertKind::Numbering, &news).text)
        });
        let stops: Vec<_> = stops.collect();
        batch.add_for_each(&stops, |stops| sql!(stops_alert, stops, now = self.now));
        batch.add_for_each(&stops, |stops| sql!(stops_keep, stops));
        batch.add_for_each(&stops, |stops| sql!(stops_pause, stops));
    }
}

/// Resumes the keys that waited for `startSeq: 0`, where it is now set. Says whether there were any.
pub async fn end_those_from_zero(invocation: &Invocation) -> Result<bool, StoreError> {
    let streams = &invocation.settings.streams;
    let from_zero = streams.iter().filter(|it| it.start_seq == StartSeq::Zero && it.is_sound());
    let names: Vec<_> = from_zero.map(|stream| &stream.name).collect();
    if names.is_empty() {
        return Ok(false);
    }
    let (names, prefixes, mut batch) = (&to_json(&names), &streams.prefixes(), Batch::default());
    let resumed = batch.add(sql!(stops_resume_from_zero, names, prefixes));
    batch.add(sql!(stops_drop_from_zero, names, prefixes));
    Ok(invocation.run(batch).await?.first::<bool>(&resumed)?.is_some())
}
