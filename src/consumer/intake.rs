//! One queue batch on its way in: a few messages at a time, each item to its conversation's database.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::decode::{Decoded, Item, Reader};
use super::write::{Entry, Writer};
use super::{Payload, QueueMessage, retry_delay};
use crate::invocation::Invocation;
use crate::log::Sender;
use crate::model::{News, Span, Urgency, limits};
use crate::outbox::queue::NoticeContent;
use crate::placement;

/// Messages are decoded until they hold this much, and stored before the next are touched. A full
/// batch is 12.8 MB, and several may be under way in one isolate.
const GROUP_BYTES: usize = 500_000;

/// After this many deliveries, some five minutes, an event that `startAfter` holds up waits in D1.
const TIRING_ATTEMPTS: u32 = 25;

pub(super) struct Intake<'a> {
    invocation: &'a Invocation,
    queue: &'a str,
    /// The one stream that it is for, of those that read the queue.
    only: Option<&'a str>,
    /// One for each database.
    writers: Vec<Writer<'a>>,
}

/// The messages that are stored together. Each thing in them comes with its message's place.
#[derive(Default)]
struct Group {
    messages: usize,
    items: Vec<(usize, Item)>,
}

impl<'a> Intake<'a> {
    pub fn new(invocation: &'a Invocation, queue: &'a str, only: Option<&'a str>) -> Self {
        let writer = |there| Writer::new(there, Sender::Queue, Some(queue));
        Self { invocation, queue, only, writers: invocation.databases().map(writer).collect() }
    }

    /// Tells every dispatcher that more messages of each of `queues` are on their way.
    pub fn with_more_behind(mut self, queues: &[&str]) -> Self {
        queues.iter().for_each(|queue| self.note_delay(queue, retry_delay(1), |_| true));
        self
    }

    /// Acks or retries every message.
    pub async fn take(mut self, mut rest: &[impl QueueMessage]) -> Vec<(Invocation, News)> {
        while !rest.is_empty() && !self.invocation.is_spent() && !self.has_failed() {
            let group = self.decode(rest);
            let taken;
            (taken, rest) = rest.split_at(group.messages);
            let (by_database, for_any) =
                store(self.invocation, &mut self.writers, &group.items).await;
            for (place, message) in taken.iter().enumerate() {
                let waits_for: Vec<_> = by_database.iter().map(|it| it.contains(&place)).collect();
                // A database that works may have turned it away because its conversation belongs in another.
                // Whatever else the cause is, the message's age soon holds back every clock anyway.
                let may_be_for_any = for_any.contains(&place)
                    || waits_for
                        .iter()
                        .zip(&self.writers)
                        .any(|(&waits, it)| waits && !it.has_failed);
                let concerns = |database| may_be_for_any || waits_for.get(database) == Some(&true);
                match (0..self.writers.len()).any(concerns) {
                    true => self.put_off(message, retry_delay(message.attempts()), concerns),
                    false => message.ack(),
                }
            }
        }
        for message in rest {
            let delay =
                if self.has_failed() { retry_delay(message.attempts()) } else { Span::ZERO };
            self.put_off(message, delay, |_| true);
        }
        self.writers.into_iter().map(|writer| (writer.invocation, writer.news)).collect()
    }

    fn has_failed(&self) -> bool {
        self.writers.iter().all(|writer| writer.has_failed)
    }

    /// Decodes the first few of `messages`.
    fn decode(&mut self, messages: &[impl QueueMessage]) -> Group {
        let Self { invocation, queue, only, .. } = *self;
        let (mut group, mut bytes) = (Group::default(), 0);
        for (place, message) in messages.iter().enumerate() {
            if group.items.len() >= limits::BATCH_ENVELOPES || bytes >= GROUP_BYTES {
                break;
            }
            group.messages += 1;
            let (id, payload) = (message.id(), message.payload());
            let is_rounded = matches!(payload, Payload::Rounded(_));
            for reader in Reader::all_of(invocation, queue, only, is_rounded) {
                match reader.decode(&id, &payload) {
                    Decoded::Notice(notice) => self.hear(&notice),
                    Decoded::Items(items) => {
                        bytes += items.iter().map(|item| item.payload.len()).sum::<usize>();
                        let is_tired = message.attempts() >= TIRING_ATTEMPTS;
                        group.items.extend(
                            items.into_iter().map(|item| (place, Item { is_tired, ..item })),
                        );
                    }
                }
            }
        }
        group
    }

    /// A notice says that some database has new messages, or is the canary of one.
    fn hear(&mut self, notice: &NoticeContent) {
        self.writers.iter_mut().for_each(|writer| writer.news.hurry(Urgency::Now));
        if let Some(Writer { news, .. }) = self.writers.get_mut(notice.database) {
            news.canary = news.canary.max(notice.canary);
        }
    }

    /// Hands a message back to its queue.
    fn put_off(
        &mut self,
        message: &impl QueueMessage,
        delay: Span,
        concerns: impl Fn(usize) -> bool,
    ) {
        message.retry(delay);
        self.note_delay(self.queue, delay, concerns);
    }

    /// Tells the dispatchers that it `concerns`, so that they do not take the wait for a loss. What is
    /// delayed may be unread, so this counts for every stream that the queue can carry.
    fn note_delay(&mut self, queue: &str, delay: Span, concerns: impl Fn(usize) -> bool) {
        let (streams, comes_again) =
            (&self.invocation.settings.streams, self.invocation.now() + delay);
        for (_, Writer { news, .. }) in
            self.writers.iter_mut().enumerate().filter(|it| concerns(it.0))
        {
            news.hurry(Urgency::Now);
            news.streams.extend(streams.carried_by(queue).map(|stream| stream.name.clone()));
            news.put_off_until = news.put_off_until.max(Some(comes_again));
        }
    }
}

/// Gives each item to the writer of its conversation's database. Returns the places of those that are
/// not wholly stored: the ones that wait for each database, and the ones for which none could be found.
pub(super) async fn store(
    invocation: &Invocation,
    writers: &mut [Writer<'_>],
    items: &[(usize, Item)],
) -> (Vec<BTreeSet<usize>>, BTreeSet<usize>) {
    let named = items.iter().filter_map(|(_, item)| item.conversation());
    let homes = placement::homes_of(invocation, named).await;
    if let Some(problem) = homes.values().find_map(|home| home.as_ref().err()) {
        invocation.log_problem("consume_failed", problem);
    }

    let mut parts = vec![Vec::<Entry>::new(); writers.len()];
    let (mut nameless, mut unplaced) = (Vec::new(), BTreeSet::new());
    for (place, item) in items {
        let home = match item.conversation().and_then(|id| homes.get(id)) {
            Some(home) => home.as_ref().ok().and_then(|&home| parts.get_mut(home)),
            None if parts.len() == 1 => parts.first_mut(),
            None => Some(&mut nameless),
        };
        match home {
            Some(part) => part.push((*place, item)),
            None => unplaced.extend([*place]),
        }
    }
    let writes = writers.iter_mut().zip(&parts).map(|(writer, part)| writer.write(part));
    let by_database = join_all(writes).await;

    // What names no conversation goes to the first database that works.
    for writer in writers {
        let unwritten = writer.write(&nameless).await;
        nameless.retain(|(place, _)| unwritten.contains(place));
    }
    unplaced.extend(nameless.iter().map(|(place, _)| place));
    (by_database, unplaced)
}
