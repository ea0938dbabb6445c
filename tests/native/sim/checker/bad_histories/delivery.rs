//! Outcomes, slots, outages and streams.

use super::*;

#[test]
fn a_success_recorded_as_a_failure() {
    let running = || accepted(&[1]).start(FIRST, 1..=1);
    let failure = || [turn(FIRST, "retrying", 1..=1), Stalled];
    running().end(FIRST, Ending::Failed).commit(failure()).passes();
    running().commit(failure()).end(FIRST, Ending::Succeeded).trips(FalseFailure);

    let lapsed = running().end(FIRST, Ending::Succeeded).after(LEASE).commit(failure());
    lapsed.clone().under(|rules| rules.keeps_track = false).passes();
    lapsed.trips(FalseFailure);

    let with_effect = running().end(FIRST, Ending::SucceededWithEffect);
    let with_effect = with_effect.under(|rules| rules.statements_time_out = Some(1_000));
    with_effect.clone().after(LEASE + 1_000).commit(failure()).passes();
    with_effect.after(LEASE).commit(failure()).trips(FalseFailure);
}

#[test]
fn more_turns_than_slots() {
    let one_slot = |rules: &mut Rules| rules.concurrency = Some(1);
    let running = || accepted(&[1]).under(one_slot).start(FIRST, 1..=1).after(1);
    let start_another = |story: Story| story.open("b", &[1]).start(FIRST, 1..=1);
    start_another(running()).trips(Overfull);

    let counted = |story: Story| story.under(|rules| rules.counts_leases = true);
    let unrecorded = || counted(running().end(FIRST, Ending::Succeeded));
    start_another(unrecorded().record(FIRST, 1..=1)).passes();
    start_another(counted(running().then(Event::Deferred(FIRST)))).passes();
    start_another(unrecorded()).trips(Overfull);
}

#[test]
fn a_turn_given_up_while_its_stream_is_held() {
    let held = || accepted(&[1]).under(|rules| rules.outlasts_outages = true).stream(true, false);
    let probed = |ending| held().start(FIRST, 1..=1).end(FIRST, ending);
    let give_up = || [turn(FIRST, "failed", 1..=1), alert("turn_failed"), Stalled];
    probed(Ending::Unavailable).commit([turn(FIRST, "retrying", 1..=1), Stalled]).passes();
    probed(Ending::Failed).commit(give_up()).passes();
    probed(Ending::Unavailable).commit(give_up()).trips(SpentInOutage);
}

#[test]
fn a_turn_in_a_paused_stream() {
    let paused = || accepted(&[1]).stream(false, true);
    paused().stream(false, false).start(FIRST, 1..=1).passes();
    paused().start(FIRST, 1..=1).trips(TwoLeases);
}
