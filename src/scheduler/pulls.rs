//! The claims of pull workers. One that finds nothing waits here, in memory, until a round sees
//! work; it does not poll D1.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use futures_channel::oneshot;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::lane::{Lane, Lanes};
use super::{ClaimRequest, Scheduler, Task};
use crate::config::{Role, Settings, Stream};
use crate::model::{Code, Problem, Result, Span, Time, limits};
use crate::turns::claim::{Claim, ClaimRoom, Claimed};

/// With more than this in hand, the largest turn from elsewhere might not fit the answer.
pub const ENOUGH_BYTES: i64 = 1_000_000;
const CLAIMS_PER_ROUND: usize = 64;
/// A round's first claims may each bring back 4 MB. The others take only small turns, and wait for a
/// later round if those are not to be had.
const LARGE_CLAIMS: usize = 2;
const SMALL_CLAIM_BYTES: i64 = 32_000;
/// Rounds that a claim may spend on work that then goes to others, before it is told of none.
const CLAIM_ROUNDS: u32 = 8;
/// Claims and long polls, at some 2 KB each.
const MOST_WAITING: usize = 5_000;

/// If the watchers that were woken have hung up, the next are woken after this.
const WATCHER_PATIENCE: Span = Span(200);

type Turns = Vec<Box<RawValue>>;

/// A worker's claim.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pull {
    /// With 0, it only waits for there to be work.
    pub max: usize,
    pub lease: Span,
    pub wait: Span,
    pub worker: Option<String>,
    /// `None` takes from every stream that is pulled.
    pub stream: Option<String>,
    /// Of the turns that other databases have given for the same answer.
    pub bytes_in_hand: i64,
}

#[derive(Default)]
pub struct Pulls {
    made: u64,
    /// Oldest first.
    waiting: BTreeMap<u64, WaitingClaim>,
    /// The round under way speaks for the claims up to this number.
    in_round: u64,
    /// The newest is woken first: its worker is the likeliest to be alive.
    watchers: Vec<Watcher>,
    /// Counts claims over several streams, so that each stream gets its turn to be first.
    rotation: usize,
    /// Long polls that were woken since the last claim came. They have probably hung up, so as many
    /// more are woken next time.
    unanswered: usize,
}

struct WaitingClaim {
    pull: Pull,
    /// Those that it takes from. It takes from one of them in a round.
    streams: VecDeque<Rc<Stream>>,
    answer: oneshot::Sender<Result<Turns>>,
    found: Turns,
    /// The streams that have given it turns.
    drained: Vec<Rc<Stream>>,
    /// Its last claim, if that batch reported an error and may have committed.
    unsure: Option<Claim>,
    rounds: u32,
}

struct Watcher {
    streams: VecDeque<Rc<Stream>>,
    since: Time,
    /// Dropping it ends the long poll with nothing.
    wake: oneshot::Sender<()>,
}

impl Scheduler {
    /// The next round looks for turns for `pull`.
    pub fn claim(&mut self, pull: Pull, now: Time) -> Result<oneshot::Receiver<Result<Turns>>> {
        let streams = self.streams_to_pull(&pull, now)?;
        let answered = self.pulls.add(pull, streams)?;
        self.agenda.due_now(Task::Round);
        Ok(answered)
    }

    /// Resolves when there may be turns for `pull`.
    pub fn watch_for_work(&mut self, pull: &Pull, now: Time) -> Result<oneshot::Receiver<()>> {
        let streams = self.streams_to_pull(pull, now)?;
        let work_arrived = self.pulls.watch(streams, now)?;
        // Turns that are claimable already need a round to wake it, once `TURN_RATE` allows.
        for lane in self.lanes.iter().filter(|lane| !lane.stream.handler.delivery.is_push()) {
            if lane.claimable(now) > 0 {
                self.agenda.due_by(Task::Round, lane.opens_at(now));
            }
        }
        Ok(work_arrived)
    }

    fn streams_to_pull(&self, pull: &Pull, now: Time) -> Result<VecDeque<Rc<Stream>>> {
        let streams = streams_for(pull, &self.settings)?;
        // With several databases the worker has others to ask, and should not wait for this one.
        let should_go_elsewhere = self.settings.databases.len() > 1 && self.health.is_stuck(now);
        (!should_go_elsewhere)
            .then_some(streams)
            .ok_or_else(|| Problem::unavailable("rounds are not committing"))
    }
}

/// The streams that `pull` may take from.
fn streams_for(pull: &Pull, settings: &Settings) -> Result<VecDeque<Rc<Stream>>> {
    let named = pull.stream.as_deref().map(|name| settings.streams.named(name)).transpose()?;
    let is_meant = |stream: &&Rc<Stream>| {
        let is_pulled = settings.role == Role::All && !stream.handler.delivery.is_push();
        is_pulled && named.is_none_or(|named| Rc::ptr_eq(named, stream))
    };
    let (sound, unsound): (VecDeque<_>, _) =
        settings.streams.iter().filter(is_meant).cloned().partition(|it| it.is_sound());
    if sound.is_empty() {
        unsound.iter().try_for_each(|stream| stream.check())?;
        let detail = match named {
            Some(_) => {
                "This stream pushes its turns to a handler, so there are none to claim. To \
                 pull them, give it `pull: true`."
            }
            None => {
                "This Worker pushes its messages on, so there are no turns to claim. To \
                 pull them, call a Worker that has no handler and is not a producer."
            }
        };
        return Err(Problem::new(Code::PushMode, detail));
    }
    Ok(sound)
}

impl Pulls {
    fn add(
        &mut self,
        pull: Pull,
        mut streams: VecDeque<Rc<Stream>>,
    ) -> Result<oneshot::Receiver<Result<Turns>>> {
        self.require_room()?;
        let (answer, answered) = oneshot::channel();
        (self.made, self.unanswered) = (self.made + 1, 0);
        self.rotation += usize::from(streams.len() > 1);
        streams.rotate_left(self.rotation % streams.len().max(1));
        let claim = WaitingClaim {
            pull,
            streams,
            answer,
            found: Vec::new(),
            drained: Vec::new(),
            unsure: None,
            rounds: 0,
        };
        self.waiting.insert(self.made, claim);
        Ok(answered)
    }

    fn watch(
        &mut self,
        streams: VecDeque<Rc<Stream>>,
        since: Time,
    ) -> Result<oneshot::Receiver<()>> {
        self.require_room()?;
        let (wake, work_arrived) = oneshot::channel();
        self.watchers.push(Watcher { streams, since, wake });
        Ok(work_arrived)
    }

    fn require_room(&mut self) -> Result<()> {
        self.watchers.retain(|watcher| !watcher.wake.is_canceled());
        let has_room = self.waiting.len() + self.watchers.len() < MOST_WAITING;
        has_room.then_some(()).ok_or_else(Problem::overloaded)
    }

    /// A lease that was given at `leased_at` has lapsed, perhaps because it went to a long poll whose
    /// worker had left. Those that are as old may have left too, and would each take an attempt.
    pub fn drop_watchers(&mut self, stream: &Rc<Stream>, leased_at: Time) {
        self.watchers.retain(|it| it.since > leased_at || !has(&it.streams, stream));
    }

    pub fn begin_round(&mut self, lanes: &Lanes, now: Time) -> Vec<ClaimRequest> {
        self.waiting.retain(|_, claim| !claim.answer.is_canceled());
        self.in_round = self.made;
        let allowance =
            |lane: &Lane| if lanes.is_worth_a_claim(lane, now) { lane.allowance(now) } else { 0 };
        let mut allowances: Vec<_> = lanes.iter().map(|lane| (lane, allowance(lane))).collect();
        // Claims beyond the turns that were last seen would most likely find nothing.
        let worthwhile = lanes.iter().map(|lane| lane.claimable(now)).sum::<usize>() + LARGE_CLAIMS;
        let mut made = 0;
        let request = |(&number, waiting): (&u64, &mut WaitingClaim)| {
            let puller = Some((number, waiting.pull.worker.clone()));
            if let Some(claim) = waiting.unsure.take() {
                return Some(ClaimRequest { claim, room: None, puller });
            }
            let is_open = |stream: &Rc<Stream>| {
                allowances
                    .iter()
                    .position(|(lane, left)| *left > 0 && Rc::ptr_eq(&lane.stream, stream))
            };
            let place = waiting.untried().find_map(is_open)?;
            let (lane, left) = allowances.get_mut(place)?;
            let slots = (waiting.pull.max - waiting.found.len()).min(*left);
            *left -= slots;
            let is_large = made < LARGE_CLAIMS;
            made += 1;
            waiting.rounds += u32::from(is_large);
            let bytes =
                if is_large { limits::ANSWER_BYTES - waiting.bytes() } else { SMALL_CLAIM_BYTES };
            let room = ClaimRoom {
                slots,
                retries: slots,
                contested_retries: slots,
                bytes,
                is_probe: false,
                takes_any_first: is_large,
                knows_stream: lane.is_known,
            };
            Some(ClaimRequest {
                claim: Claim::new(&lane.stream, waiting.pull.lease),
                room: Some(room),
                puller,
            })
        };
        self.waiting.iter_mut().filter_map(request).take(worthwhile.min(CLAIMS_PER_ROUND)).collect()
    }

    pub fn found(&mut self, pull: u64, stream: &Rc<Stream>, turns: Vec<Claimed>) {
        if let Some(waiting) = self.waiting.get_mut(&pull) {
            waiting.drained.extend((!turns.is_empty()).then(|| stream.clone()));
            waiting.found.extend(turns.into_iter().map(|turn| turn.json));
        }
    }

    pub fn look_again(&mut self, pull: u64, claim: Claim) {
        self.waiting.entry(pull).and_modify(|waiting| waiting.unsure = Some(claim));
    }

    /// Answers the claims that are done, wakes long polls, and returns when the next round is needed.
    /// A claim is told of no work only once nothing is claimable, and nothing overdue could make it so.
    pub fn end_round(&mut self, lanes: &Lanes, now: Time) -> Option<Time> {
        let is_done = |_: &u64, claim: &mut WaitingClaim| {
            let may_give = |lane: &Lane| {
                let can_claim = lane.claimable(now) > 0 && lane.opens_at(now) <= now;
                let may_soon = claim.found.is_empty()
                    && !lane.due.overdue.is_empty()
                    && lane.may_start_turns(now)
                    && lane.opens_at(now) <= now;
                (can_claim || may_soon) && claim.untried().any(|it| Rc::ptr_eq(it, &lane.stream))
            };
            let is_full = claim.found.len() >= claim.pull.max || claim.bytes() > ENOUGH_BYTES;
            let is_tired = claim.rounds >= CLAIM_ROUNDS + claim.drained.len() as u32;
            claim.unsure.is_none() && (is_full || is_tired || !lanes.iter().any(may_give))
        };
        for (_, claim) in self.waiting.extract_if(..=self.in_round, is_done) {
            claim.answer.send(Ok(claim.found)).ok();
        }

        let mut next = (!self.waiting.is_empty()).then_some(now);
        for lane in lanes.iter().filter(|lane| lane.claimable(now) > 0) {
            let is_waiting = |claim: &&WaitingClaim| has(&claim.streams, &lane.stream);
            let mut spare = lane
                .claimable(now)
                .min(lane.allowance(now))
                .saturating_sub(self.waiting.values().filter(is_waiting).count());
            spare += if spare > 0 { self.unanswered } else { 0 };
            let is_watching = |watcher: &Watcher| has(&watcher.streams, &lane.stream);
            while let Some(newest) =
                self.watchers.iter().rposition(is_watching).filter(|_| spare > 0)
            {
                let woken = usize::from(self.watchers.remove(newest).wake.send(()).is_ok());
                (spare, self.unanswered) = (spare - woken, self.unanswered + woken);
            }
            if self.watchers.iter().any(is_watching) {
                let opens_at = Some(lane.opens_at(now)).filter(|&at| at > now);
                next = next.into_iter().chain([opens_at.unwrap_or(now + WATCHER_PATIENCE)]).min();
            }
        }
        next
    }

    pub fn fail_round(&mut self, problem: &Problem) {
        for (_, claim) in self.waiting.extract_if(..=self.in_round, |_, it| it.unsure.is_none()) {
            let found = Some(claim.found).filter(|turns| !turns.is_empty());
            claim.answer.send(found.ok_or_else(|| problem.clone())).ok();
        }
    }
}

impl WaitingClaim {
    fn untried(&self) -> impl Iterator<Item = &Rc<Stream>> {
        self.streams.iter().filter(|stream| !has(&self.drained, stream))
    }

    fn bytes(&self) -> i64 {
        self.pull.bytes_in_hand + bytes_of(&self.found)
    }
}

pub fn bytes_of(turns: &[Box<RawValue>]) -> i64 {
    turns.iter().map(|turn| turn.get().len() as i64).sum()
}

fn has<'a>(streams: impl IntoIterator<Item = &'a Rc<Stream>>, stream: &Rc<Stream>) -> bool {
    streams.into_iter().any(|it| Rc::ptr_eq(it, stream))
}
