//! Delays, repairs, replays and truncating.

use super::*;

const PATIENCE: i64 = 100_000;

impl Story {
    fn flag(self) -> Self {
        self.commit([Gap(1, 1), alert("gap"), Cursor(1)])
    }
}

/// Seq 1 is in the queue, and seq 2 has overtaken it.
fn overtaken() -> Story {
    let queued =
        accepted(&[]).under(|rules| rules.gap_patience = PATIENCE).then(Event::Queued(0, 1));
    queued.after(1).accept(2)
}

#[test]
fn a_flag_while_the_consumer_has_put_messages_off() {
    let put_off = |millis| {
        let story = overtaken().then(Event::PutOff(0));
        let until = story.now + millis;
        story.then(Event::DelayHeard(until))
    };
    overtaken().after(TIMEOUT).flag().passes();
    put_off(9_000).after(TIMEOUT + 9_000).flag().passes();
    put_off(9_000).after(TIMEOUT + 8_999).flag().trips(DelayTakenForLoss);
    put_off(2 * PATIENCE).after(TIMEOUT + PATIENCE).flag().passes();
    put_off(2 * PATIENCE).after(TIMEOUT + PATIENCE - 1).flag().trips(DelayTakenForLoss);
}

#[test]
fn a_flag_while_the_queue_shows_a_backlog() {
    let shown = || overtaken().under(|rules| rules.sees_backlog = true).after(TIMEOUT);
    shown().flag().trips(DelayTakenForLoss);
    shown().after(PATIENCE).flag().passes();
    shown().then(Event::Dequeued(0)).flag().passes();
    shown().then(Event::PutOff(0)).flag().passes();
}

#[test]
fn a_flag_in_spite_of_the_source() {
    let overdue = || accepted(&[2]).under(|rules| rules.has_source = true).after(TIMEOUT);
    let answered = || overdue().then(Event::SourceAnswered(1, 1));
    answered().flag().passes();
    overdue().after(TIMEOUT).flag().passes();
    overdue().flag().trips(Unrepaired);
    answered().then(Event::Fetched(1)).flag().trips(Unrepaired);
    answered().commit([Stored(3, STRAY)]).trips(Stray);
}

#[test]
fn a_replay_of_more_than_was_late() {
    let replay = |story: Story| {
        let Turn(record) = turn(NEXT, "done", 1..=1) else { unreachable!() };
        let messages = vec![(1, label(1))];
        let delivery =
            Delivery { attempt: NEXT, messages, is_replay: true, skipped: vec![], is_pushed: true };
        let handled =
            story.lease(NEXT).then(Event::Delivered(delivery)).end(NEXT, Ending::Succeeded);
        handled.commit([Turn(Record { is_replay: true, ..record }), Free])
    };
    let applied = || accepted(&[1]).apply(FIRST, 1..=1);
    replay(accepted(&[2]).after(TIMEOUT).flag().commit([Late(1, label(1)), alert("late")]))
        .passes();
    replay(applied().then(Event::AskedToReplay(1, 1))).passes();
    replay(applied()).trips(RecordedTwice);
}

#[test]
fn a_truncation_that_loses_a_message() {
    let truncation = || [Rejected(Some(label(9))), Deleted(9), HeadLowered(1)];
    let asked = || accepted(&[1, 9]).then(Event::AskedToTruncate(1));
    asked().commit(truncation()).apply(FIRST, 1..=1).show(true, &[1]).passes();
    asked().commit([Deleted(9), HeadLowered(1)]).trips(Lost);
    accepted(&[1, 9]).commit(truncation()).trips(Lost);
}
