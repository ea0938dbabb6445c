//! Counts for charts and metrics. They travel to the dispatcher, which writes many at once.

use std::ops::{AddAssign, Sub};

use serde::{Deserialize, Serialize};

macro_rules! tally {
    ($($(#[$doc:meta])* $count:ident,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(default, rename_all = "camelCase")]
        pub struct Tally { $($(#[$doc])* pub $count: i64,)* }

        impl AddAssign for Tally {
            fn add_assign(&mut self, other: Self) {
                $(self.$count = self.$count.saturating_add(other.$count);)*
            }
        }

        impl Sub for Tally {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($count: self.$count.saturating_sub(earlier.$count),)* }
            }
        }
    };
}

tally! {
    appended,
    applied,
    duplicates,
    gaps,
    late,
    /// Missing messages that were fetched back from their source.
    repaired,
    /// Turns that a newer message restarted.
    superseded,
    rejects,
    failed_attempts,
    /// Requests that carried `expectedSeq`.
    optimistic_appends,
    /// Those of them that lost.
    conflicts,
    started_turns,
    /// Summed over the started turns, from the first message's arrival.
    waited_ms,
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
