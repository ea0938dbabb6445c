//! What the checker may demand of each conversation, given the settings and the faults of its run.

use std::collections::BTreeMap;

use super::checker::Rules;
use super::faults::{Link, Platform};
use super::producers::Kind;
use super::queue::Metrics;
use super::scenario::Scenario;
use crate::config::{Policy, Settings, Stream};
use crate::model::ConversationId;

pub fn rules(scenario: &Scenario, deployments: &[Settings]) -> BTreeMap<String, Rules> {
    let of_one = |&(id, kind): &(&str, Kind)| {
        let parsed = ConversationId::new(id).unwrap();
        let each = deployments.iter().map(|it| under(scenario, it.streams.of(&parsed), kind));
        (id.into(), each.reduce(either).unwrap())
    };
    scenario.conversations.iter().map(of_one).collect()
}

fn under(scenario: &Scenario, stream: &Stream, kind: Kind) -> Rules {
    let Stream { handler, turns, retries, gaps, .. } = stream;
    let faults = scenario.faults.platform;
    let is_steady = scenario.changes.is_empty();
    let is_sound_push = is_steady && faults == Platform::default() && handler.delivery.is_push();
    let keeps_track = is_steady && faults.has_sound_objects();
    let leg = faults.d1.longest_leg();
    let quiet = turns.quiet.nonzero().map_or(0, |_| turns.window.0);
    Rules {
        skew: faults.skew,
        write_slack: 2 * faults.skew + 2 * leg,
        keeps_track,
        stream: Some(stream.name.clone()),
        concurrency: (keeps_track && handler.delivery.is_push()).then_some(handler.concurrency),
        // A claim that lands after it has been looked for leaves a lease that nobody holds.
        counts_leases: Link { lost: 0.0, slow: 0.0, ..faults.d1 } == Link::default(),
        outlasts_outages: handler.outage_patience.is_some_and(|it| it.0 >= 3_600_000),
        gap_timeout: gaps.timeout.0,
        gap_patience: if faults.second_dispatchers > 0.0 { 0 } else { gaps.patience.0 },
        sees_backlog: scenario.metrics == Metrics::Given,
        has_source: gaps.source.is_some(),
        widest_skip: if gaps.on_gap == Policy::Skip { gaps.skip_max } else { 0 },
        skips_failures: retries.on_failure == Policy::Skip,
        turn_max_messages: turns.max_messages,
        turn_window: turns.window.0,
        statements_time_out: (faults.d1 != Link::default() || faults.outage > 0)
            .then_some((turns.timeout.0 - turns.lease.0).max(0) - 250 - 2 * faults.skew),
        may_restart: turns.restarts,
        must_restart: is_steady && turns.restarts && kind != Kind::Bulky,
        may_expire: stream.retention.is_some(),
        must_expire: stream.retention.is_some(),
        line_slack: 2 * faults.skew + 4 * leg + quiet,
        longest_wait: (is_sound_push && handler.concurrency >= 32 && handler.rate.is_none())
            .then_some(500 + quiet),
        renewed_for: if is_sound_push { turns.timeout.0 - 500 } else { 0 },
    }
}

/// Old and new settings overlap during a deploy, so what either allows is allowed.
fn either(old: Rules, new: Rules) -> Rules {
    Rules {
        stream: new.stream.filter(|name| Some(name) == old.stream.as_ref()),
        gap_timeout: old.gap_timeout.min(new.gap_timeout),
        gap_patience: old.gap_patience.min(new.gap_patience),
        widest_skip: old.widest_skip.max(new.widest_skip),
        skips_failures: old.skips_failures || new.skips_failures,
        turn_max_messages: old.turn_max_messages.max(new.turn_max_messages),
        turn_window: old.turn_window.max(new.turn_window),
        may_restart: old.may_restart || new.may_restart,
        may_expire: old.may_expire || new.may_expire,
        line_slack: old.line_slack.max(new.line_slack),
        ..new
    }
}
