//! What can go wrong. Each rate is a chance from 0 to 1, and the default is none of it.

use std::ops::Range;

use fastrand::Rng;

/// The longest that one leg of a sound call takes.
pub const LONGEST_LEG: i64 = 6;
/// The longest that one leg of a slow call takes.
pub const SLOWEST_LEG: i64 = 4_000;
/// The longest that a call hangs on its way. That is past the time limit of a batch.
pub const LONGEST_HANG: i64 = 14_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    pub platform: Platform,
    pub handlers: Handlers,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Platform {
    pub d1: Link,
    /// Calls to the dispatcher and the runners.
    pub objects: Link,
    pub queue_sends: Link,
    pub queue_drops: f64,
    pub queue_doubles: f64,
    /// Which also reorders.
    pub queue_delays: f64,
    /// How long the queue runs behind, once.
    pub queue_backlog: i64,
    pub worker_deaths: f64,
    /// Each second.
    pub object_deaths: f64,
    /// Each second.
    pub second_dispatchers: f64,
    pub late_alarms: f64,
    pub lost_alarms: f64,
    /// How long D1 is down, once.
    pub outage: i64,
    /// SQL refuses to write one conversation.
    pub has_refusal: bool,
    /// How far any clock may be off. It outlasts the other faults.
    pub skew: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Link {
    /// The call fails and has no effect.
    pub lost: f64,
    /// The call fails and has its effect, before or after the caller hears of the failure.
    pub unsure: f64,
    pub slow: f64,
    /// The call has its effect long after the caller has given up.
    pub hung: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Handlers {
    pub fail: f64,
    pub hang: f64,
    /// Takes longer than a lease.
    pub late: f64,
    /// The share of messages that fail every attempt.
    pub poison: f64,
    /// A webhook answers at once, and finishes over HTTP.
    pub defer: f64,
    /// How long the webhook is down, once.
    pub outage: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Source {
    pub fail: f64,
    pub hang: f64,
    pub partial: f64,
    /// Answers with a seq that was not asked for.
    pub stray: f64,
}

impl Faults {
    /// Each kind is off in about half of the runs, so that no kind hides another. A fifth have a
    /// sound platform, and two fifths more have sound objects. Of these the checker demands more.
    pub fn pick(rng: &mut Rng) -> Self {
        let handlers = Handlers {
            fail: rate(rng, 0.4),
            hang: rate(rng, 0.08),
            late: rate(rng, 0.3),
            poison: rate(rng, 0.1),
            defer: rate(rng, 0.5),
            outage: once_in(rng, 3, 10_000..60_000),
        };
        let [fail, hang, partial, stray] = [0.4, 0.2, 0.4, 0.3].map(|most| rate(rng, most));
        let link = |rng: &mut Rng| Link {
            lost: rate(rng, 0.15),
            unsure: rate(rng, 0.15),
            slow: rate(rng, 0.2),
            hung: 0.0,
        };
        let beside_objects = Platform {
            d1: Link { hung: rate(rng, 0.02) * f64::from(rng.bool()), ..link(rng) },
            queue_sends: link(rng),
            queue_drops: rate(rng, 0.2),
            queue_doubles: rate(rng, 0.4),
            queue_delays: rate(rng, 0.6),
            queue_backlog: once_in(rng, 4, 5_000..30_000),
            worker_deaths: rate(rng, 0.2),
            outage: once_in(rng, 5, 5_000..240_000),
            has_refusal: rng.u8(..6) == 0,
            skew: rng.choice([0, 0, 50, 2_000]).unwrap(),
            ..Platform::default()
        };
        let platform = match rng.u8(..5) {
            0 => Platform::default(),
            1 | 2 => beside_objects,
            _ => Platform {
                objects: link(rng),
                object_deaths: rate(rng, 0.3),
                second_dispatchers: rate(rng, 0.2),
                late_alarms: rate(rng, 0.3),
                lost_alarms: rate(rng, 0.2) * f64::from(rng.bool()),
                ..beside_objects
            },
        };
        Self { platform, handlers, source: Source { fail, hang, partial, stray } }
    }

    pub fn healed(self) -> Self {
        let platform = Platform { skew: self.platform.skew, ..Platform::default() };
        Self { platform, ..Self::default() }
    }
}

impl Platform {
    /// Whether the dispatcher and the runners stay alive, and hear all that they are told.
    pub fn has_sound_objects(&self) -> bool {
        self.objects == Link::default() && self.object_deaths + self.second_dispatchers == 0.0
    }
}

impl Link {
    pub fn longest_leg(&self) -> i64 {
        match self {
            _ if self.hung > 0.0 => LONGEST_HANG,
            _ if self.slow > 0.0 => SLOWEST_LEG,
            _ => LONGEST_LEG,
        }
    }
}

fn once_in(rng: &mut Rng, runs: u8, millis: Range<i64>) -> i64 {
    if rng.u8(..runs) == 0 { rng.i64(millis) } else { 0 }
}

fn rate(rng: &mut Rng, most: f64) -> f64 {
    if rng.bool() { (rng.f64() * most * 100.0).ceil() / 100.0 } else { 0.0 }
}
