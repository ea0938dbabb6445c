//! Restarts and cancels.

use super::*;

fn restarting() -> Story {
    let restarts = |rules: &mut Rules| (rules.may_restart, rules.must_restart) = (true, true);
    accepted(&[1]).under(restarts).start(FIRST, 1..=1)
}

impl Story {
    fn answer(self) -> Self {
        self.end(FIRST, Ending::Succeeded).record(FIRST, 1..=1)
    }

    fn commit_reply(self) -> Self {
        let Turn(record) = turn(FIRST, "running", 1..=1) else { unreachable!() };
        self.commit([Turn(Record { reply: Some(1), ..record })])
    }

    fn supersede(self) -> Self {
        self.commit([turn(FIRST, "void", 1..=1), EndedOnPurpose(1, Purpose::Superseded), Free])
    }

    fn cancel(self) -> Self {
        self.commit([
            turn(FIRST, "failed", 1..=1),
            EndedOnPurpose(1, Purpose::Cancelled),
            Cursor(1),
            Free,
        ])
    }
}

#[test]
fn a_reply_to_what_has_been_corrected() {
    restarting().accept(2).supersede().apply(NEXT, 1..=2).passes();
    restarting().store(2).answer().passes();
    restarting().after(WINDOW + 1).accept(2).answer().passes();
    restarting().commit_reply().accept(2).answer().passes();
    restarting().accept(2).answer().trips(StaleReply);
    restarting().accept(2).commit_reply().trips(StaleReply);
}

#[test]
fn a_restart_for_no_reason() {
    restarting().supersede().trips(Interrupted);
    restarting().after(WINDOW + 1).accept(2).supersede().trips(Interrupted);
    restarting().commit_reply().accept(2).supersede().trips(Interrupted);
    accepted(&[1]).start(FIRST, 1..=1).accept(2).supersede().trips(Interrupted);
}

#[test]
fn a_cancel_that_is_unasked_or_does_not_hold() {
    let running = || accepted(&[1]).start(FIRST, 1..=1);
    let asked = || running().then(Event::AskedToCancel(false));
    asked().cancel().then(Event::Cancelled(1)).end(FIRST, Ending::Succeeded).passes();
    running().cancel().trips(Interrupted);
    asked().commit_reply().cancel().trips(Interrupted);
    asked().then(Event::Cancelled(1)).trips(StaleReply);
    asked().cancel().commit_reply().trips(StaleReply);
}
