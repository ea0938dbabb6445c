//! What can go wrong. Each rate is a chance from 0 to 1, and the default is none of it.

use fastrand::Rng;

/// The longest that one leg of a slow call takes.
pub const SLOWEST_LEG: i64 = 4_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    pub platform: Platform,
    pub handlers: Handlers,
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
    pub worker_deaths: f64,
    /// Each second.
    pub object_deaths: f64,
    /// Each second.
    pub second_dispatchers: f64,
    pub late_alarms: f64,
    pub lost_alarms: f64,
    /// How long D1 is down, once.
    pub outage: i64,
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
}

impl Faults {
    /// Each kind is off in about half of the runs, so that no kind hides another. A fifth have a
    /// sound platform, of which the checker demands more.
    pub fn pick(rng: &mut Rng) -> Self {
        let handlers = Handlers {
            fail: rate(rng, 0.4),
            hang: rate(rng, 0.08),
            late: rate(rng, 0.3),
            poison: rate(rng, 0.1),
            defer: rate(rng, 0.5),
        };
        let link = |rng: &mut Rng| Link {
            lost: rate(rng, 0.15),
            unsure: rate(rng, 0.15),
            slow: rate(rng, 0.2),
        };
        let platform = Platform {
            d1: link(rng),
            objects: link(rng),
            queue_sends: link(rng),
            queue_drops: rate(rng, 0.2),
            queue_doubles: rate(rng, 0.4),
            queue_delays: rate(rng, 0.6),
            worker_deaths: rate(rng, 0.2),
            object_deaths: rate(rng, 0.3),
            second_dispatchers: rate(rng, 0.2),
            late_alarms: rate(rng, 0.3),
            lost_alarms: rate(rng, 0.2) * f64::from(rng.bool()),
            outage: if rng.u8(..8) == 0 { rng.i64(5_000..240_000) } else { 0 },
            skew: rng.choice([0, 0, 50, 2_000]).unwrap(),
        };
        Self { platform: if rng.u8(..5) == 0 { Platform::default() } else { platform }, handlers }
    }

    pub fn healed(self) -> Self {
        let platform = Platform { skew: self.platform.skew, ..Platform::default() };
        Self { platform, ..Self::default() }
    }
}

fn rate(rng: &mut Rng, most: f64) -> f64 {
    if rng.bool() { (rng.f64() * most * 100.0).ceil() / 100.0 } else { 0.0 }
}
