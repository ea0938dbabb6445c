//! Messages, turns and the cursor.

use super::*;

#[test]
fn a_lost_message() {
    let applied = || accepted(&[1, 2]).apply(FIRST, 1..=2);
    applied().show(true, &[1, 2]).passes();
    applied().show(true, &[1]).trips(Lost);
    accepted(&[]).then(Event::Accepted(1, label(1))).trips(Lost);
    accepted(&[1]).commit([Erased(1), Cleared(1), Cursor(1)]).trips(Lost);

    let expiring = |story: Story| story.under(|rules| rules.may_expire = true);
    expiring(applied()).commit([Deleted(1)]).passes();
    expiring(accepted(&[1])).commit([Deleted(1)]).trips(Lost);
}

#[test]
fn a_message_lost_between_producer_and_consumer() {
    let stamped = || accepted(&[]).then(Event::CommittedApart(vec![Stored(1, label(1))]));
    let dropped = || stamped().then(Event::Dropped(1));
    dropped().then(Event::DroppedHead(1)).show(true, &[]).passes();
    dropped().show(true, &[]).trips(Lost);
    stamped().then(Event::DroppedHead(1)).show(true, &[]).trips(Lost);
}

#[test]
fn a_seq_with_two_bodies() {
    accepted(&[1]).then(Event::Accepted(1, label(1))).passes();
    accepted(&[1]).then(Event::Accepted(1, 7)).trips(TwoBodies);
    accepted(&[1]).commit([Stored(1, 7)]).trips(TwoBodies);
    accepted(&[]).commit([Stored(1, 7)]).start(FIRST, 1..=1).trips(TwoBodies);
}

#[test]
fn a_message_with_two_seqs() {
    accepted(&[1]).commit([Stored(2, label(1))]).trips(TwoSeqs);
}

#[test]
fn a_writer_who_is_overtaken() {
    let expecting = || accepted(&[1]).then(Event::Expects(7, 2));
    expecting().commit([Stored(2, 7)]).passes();
    expecting().commit([Stored(2, 8), Stored(3, 7)]).trips(Interleaved);
}

#[test]
fn erased_text_that_comes_back() {
    let erased =
        || accepted(&[1]).then(Event::AskedToErase).commit([Erased(1), Cleared(1), Cursor(1)]);
    erased().show(true, &[]).passes();
    erased().show(true, &[1]).trips(Resurrected);
    erased().commit([Stored(1, label(1))]).trips(Resurrected);
}

#[test]
fn turns_out_of_order() {
    accepted(&[1, 2]).apply(FIRST, 1..=1).apply(NEXT, 2..=2).passes();
    accepted(&[1, 2]).lease(FIRST).deliver(FIRST, 2..=2, &[1]).trips(Reordered);
    accepted(&[1, 2]).apply(FIRST, 1..=2).commit([Cursor(1)]).trips(Reordered);
    accepted(&[1, 2, 3, 4]).start(FIRST, 1..=4).trips(Reordered);

    let failed = || accepted(&[1, 2]).start(FIRST, 1..=1).end(FIRST, Ending::Failed);
    failed().start(RETRY, 1..=1).passes();
    failed().start(RETRY, 1..=2).trips(Reordered);
}

#[test]
fn a_skip_without_a_record() {
    let overdue = || accepted(&[2]).after(TIMEOUT);
    let skipped = || overdue().commit([Gap(1, 1), alert("gap"), Cursor(1)]);
    skipped().lease(FIRST).deliver(FIRST, 2..=2, &[1]).passes();
    skipped().lease(FIRST).deliver(FIRST, 2..=2, &[]).trips(SilentSkip);
    skipped().commit([Late(1, label(1)), alert("late")]).passes();
    skipped().commit([Late(1, label(1))]).trips(SilentSkip);
    overdue().commit([Gap(1, 1), Cursor(1)]).trips(SilentSkip);
    overdue().commit([Cursor(1)]).trips(SilentSkip);

    accepted(&[1]).commit([Cursor(1)]).trips(SilentSkip);
    let failed = || accepted(&[1]).start(FIRST, 1..=1).end(FIRST, Ending::Failed);
    failed().record(FIRST, 1..=1).trips(SilentSkip);
    failed().commit([turn(FIRST, "failed", 1..=1), Stalled]).trips(SilentSkip);
}

#[test]
fn a_skip_that_is_early_or_against_the_policy() {
    let skip = |to| [Gap(1, to), alert("gap"), Cursor(to)];
    accepted(&[2]).after(TIMEOUT - 1).commit(skip(1)).trips(HastySkip);
    accepted(&[1, 2]).after(TIMEOUT).commit([Gap(1, 1), alert("gap")]).trips(HastySkip);
    accepted(&[3]).after(TIMEOUT).then(Event::AskedToSkipGap(2)).commit(skip(2)).passes();
    accepted(&[3]).after(TIMEOUT).commit(skip(2)).trips(HastySkip);

    let give_up = [turn(FIRST, "failed", 1..=1), alert("turn_failed"), Cursor(1), Free];
    let given_up = accepted(&[1]).start(FIRST, 1..=1).commit(give_up);
    given_up.clone().under(|rules| rules.skips_failures = true).passes();
    given_up.trips(HastySkip);
}

#[test]
fn a_turn_recorded_twice() {
    let lapsed = accepted(&[1]).start(FIRST, 1..=1).after(LEASE).start(RETRY, 1..=1);
    let won = || lapsed.clone().end(FIRST, Ending::Succeeded).record(FIRST, 1..=1);
    won().then(Event::WonComplete(FIRST)).passes();
    won().then(Event::WonComplete(RETRY)).trips(RecordedTwice);
    won().then(Event::WonCommit(RETRY)).trips(RecordedTwice);
    won().commit([turn(RETRY, "done", 1..=1)]).trips(RecordedTwice);
}

#[test]
fn a_handlers_writes_apart_from_the_cursor() {
    let handled = || accepted(&[1]).start(FIRST, 1..=1).end(FIRST, Ending::SucceededWithEffect);
    let done = || turn(FIRST, "done", 1..=1);
    handled().commit([done(), Cursor(1), Effect(FIRST)]).passes();
    handled().commit([done(), Cursor(1)]).trips(TornCommit);
    handled().commit([done(), Effect(FIRST)]).trips(TornCommit);
    handled().commit([Effect(FIRST)]).trips(TornCommit);
}

#[test]
fn two_live_leases() {
    let running = || accepted(&[1]).start(FIRST, 1..=1);
    running().after(LEASE).start(RETRY, 1..=1).passes();
    running().after(LEASE - 1).start(RETRY, 1..=1).trips(TwoLeases);
    running().deliver(RETRY, 1..=1, &[]).trips(TwoLeases);
    accepted(&[1]).commit([Paused(true)]).start(FIRST, 1..=1).trips(TwoLeases);

    let renewing = running().under(|rules| rules.renewed_for = 2 * LEASE);
    renewing.after(LEASE).start(RETRY, 1..=1).trips(TwoLeases);
}

#[test]
fn a_completion_that_overtakes_a_send() {
    let Turn(running) = turn(FIRST, "running", 1..=1) else { unreachable!() };
    let committed = Record { reply: Some(1), ..running };
    let done = Record { status: "done".into(), ..committed.clone() };
    let complete = |story: Story| {
        story.end(FIRST, Ending::Succeeded).commit([Turn(done.clone()), Cursor(1), Free])
    };
    let sending = accepted(&[1]).start(FIRST, 1..=1).commit([Turn(committed)]);
    complete(sending.clone()).passes();
    complete(sending.after(LEASE).start(RETRY, 1..=1)).trips(TwoLeases);
}

#[test]
fn a_starved_conversation() {
    let overtaken = || accepted(&[1]).open("flood", &[1, 2]).after(1).apply(FIRST, 1..=1);
    overtaken().passes();
    overtaken().apply(NEXT, 2..=2).trips(Starved);

    let beside_free_slots = || accepted(&[1]).under(|rules| rules.longest_wait = Some(500));
    beside_free_slots().after(500).start(FIRST, 1..=1).passes();
    beside_free_slots().after(501).start(FIRST, 1..=1).trips(Starved);
}

#[test]
fn work_left_at_the_end() {
    let applied = || accepted(&[1]).apply(FIRST, 1..=1);
    applied().show(false, &[1]).trips(Unsettled);
    applied().then(Event::Evidence(2)).show(true, &[1]).trips(Unsettled);
}

#[test]
fn a_message_that_outlives_retention() {
    let expiring = |rules: &mut Rules| (rules.may_expire, rules.must_expire) = (true, true);
    let applied = || accepted(&[1]).apply(FIRST, 1..=1).under(expiring);
    applied().commit([Deleted(1)]).show(true, &[]).passes();
    applied().show(true, &[1]).trips(Unexpired);
}

#[test]
fn a_conversation_that_is_forgotten_unasked() {
    accepted(&[1])
        .then(Event::AskedToForget)
        .commit([Forgotten])
        .accept(1)
        .show(true, &[1])
        .passes();
    accepted(&[1]).then(Event::AskedToForget).commit([Forgotten]).show(false, &[]).trips(Unsettled);
    accepted(&[1]).commit([Forgotten]).trips(Lost);
}

#[test]
fn a_conversation_with_two_homes() {
    let forgotten = || accepted(&[1]).then(Event::AskedToForget).commit([Forgotten]);
    forgotten().then(Event::Begun(1)).passes();
    forgotten().then(Event::Begun(1)).then(Event::Begun(0)).trips(TwoHomes);
    accepted(&[1]).then(Event::Begun(1)).trips(TwoHomes);
}
