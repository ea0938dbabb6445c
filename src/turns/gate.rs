//! Whether a stream may run. Turns, pulls, gaps, reorder windows and rebuilds all ask here.
//!
//! A pause can come while a write is on its way, so `gate_guard` in `log.sql` and `is_closed` in
//! `turns.sql` check it once more in the transaction.

use serde::Serialize;

use crate::config::Stream;
use crate::model::Time;

/// `held`: its handler is taken to be down, and is probed. `paused`: an operator holds it. `stopped`: it
/// has a bad setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub enum Gate {
    #[serde(rename = "active")]
    Open,
    #[serde(rename = "held")]
    HandlerDown,
    #[serde(rename = "paused")]
    Paused,
    #[serde(rename = "stopped")]
    Misconfigured,
}

impl Gate {
    /// `outage` is when its handler's outage began. Past `OUTAGE_PATIENCE`, attempts count again.
    pub fn of(stream: &Stream, is_paused: bool, outage: Option<Time>, now: Time) -> Self {
        match () {
            () if !stream.is_sound() => Self::Misconfigured,
            () if is_paused => Self::Paused,
            () if stream.handler.is_held(outage, now) => Self::HandlerDown,
            () => Self::Open,
        }
    }

    /// Whether turns start, gaps are flagged and held events are released. While the handler is down, those
    /// turns are probes. In a pause nothing moves, since a gap that was skipped meanwhile could not be taken back.
    pub fn lets_work_proceed(self) -> bool {
        matches!(self, Self::Open | Self::HandlerDown)
    }
}
