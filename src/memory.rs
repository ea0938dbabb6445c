//! Reading requests and answers within a budget. An isolate has 128 MB, and each byte that is read
//! is copied several times on its way to D1.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::StreamExt;

use crate::host::{Content, Host};
use crate::model::{Span, Time, limits};

/// Content this short is always read, so that a heartbeat gets through a flood of large appends.
pub const FREE_BYTES: usize = 2_048;
/// A request that the runtime cancels never gives its room back, so room is also freed by age.
const LONGEST_HOLD: Span = Span::minutes(1);
/// Waiting is by polling: the runtime may cancel a request that waits for another to wake it.
const POLL_INTERVAL: Span = Span(25);

/// Room that the requests in one isolate share.
pub struct Budget {
    bytes: usize,
    when_full: WhenFull,
    held: RefCell<BTreeMap<u64, (usize, Time)>>,
    last_id: Cell<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenFull {
    Refuse,
    Wait,
}

/// Room in a [`Budget`], until this is dropped.
pub struct Room {
    budget: Rc<Budget>,
    id: u64,
    bytes: usize,
}

pub enum Unread {
    /// It is over the most that may be read.
    TooLong,
    NoRoom,
    /// It broke off before its end.
    Broken,
}

impl Budget {
    pub fn new(bytes: usize, when_full: WhenFull) -> Rc<Self> {
        Rc::new(Self { bytes, when_full, held: RefCell::default(), last_id: Cell::default() })
    }

    /// Keep the room for as long as the bytes, or anything made from them, are in use.
    pub async fn read(
        self: &Rc<Self>,
        host: &dyn Host,
        Content { length, mut chunks }: Content,
        most: usize,
    ) -> Result<(Vec<u8>, Room), Unread> {
        let allowed = |bytes| if bytes > most { Err(Unread::TooLong) } else { Ok(bytes) };
        self.last_id.update(|id| id + 1);
        let mut room = Room { budget: self.clone(), id: self.last_id.get(), bytes: 0 };
        room.grow_to(allowed(length.unwrap_or(0))?, host).await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Unread::Broken)?;
            room.grow_to(allowed(bytes.len() + chunk.len())?, host).await?;
            match bytes.is_empty() {
                true => bytes = chunk,
                false => bytes.extend(chunk),
            }
        }
        Ok((bytes, room))
    }

    fn fits(&self, more: usize, now: Time) -> bool {
        let mut held = self.held.borrow_mut();
        held.retain(|_, (_, since)| now - *since < LONGEST_HOLD);
        held.is_empty() || held.values().map(|(bytes, _)| bytes).sum::<usize>() + more <= self.bytes
    }
}

impl Room {
    async fn grow_to(&mut self, mut bytes: usize, host: &dyn Host) -> Result<(), Unread> {
        if bytes <= self.bytes.max(FREE_BYTES) {
            return Ok(());
        }
        let budget = &self.budget;
        match budget.when_full {
            WhenFull::Refuse if !budget.fits(bytes - self.bytes, host.now()) => {
                return Err(Unread::NoRoom);
            }
            // It waits only once, and for the room of a whole reply. Readers that each held a part
            // and waited for more would wait for each other.
            WhenFull::Wait if self.bytes == 0 => {
                bytes = bytes.max(limits::BODY_BYTES);
                while !budget.fits(bytes, host.now()) {
                    host.sleep(POLL_INTERVAL).await;
                }
            }
            _ => {}
        }
        self.bytes = bytes;
        budget.held.borrow_mut().insert(self.id, (bytes, host.now()));
        Ok(())
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.budget.held.borrow_mut().remove(&self.id);
    }
}
