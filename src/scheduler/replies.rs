//! Callers who wait for the reply to a message. They wait here, in memory, and do not poll D1.

use std::collections::BTreeMap;

use futures_channel::oneshot;
use serde::{Deserialize, Serialize};

use crate::model::{ConversationId, Problem, Result, Seq, Span, Time, limits};

/// At some 2 KB each.
const MOST_WATCHERS: usize = 5_000;
/// A turn can end between a caller's read and its call to watch. So changes are remembered for this
/// long, or until there are this many.
const MEMORY: (Span, usize) = (Span::seconds(10), 5_000);

/// Waits until a turn may have ended `seq`. It is answered with a new `seen`, or with `None` if
/// nothing has happened.
#[derive(Serialize, Deserialize)]
pub struct Watch {
    pub conversation: ConversationId,
    pub seq: Seq,
    pub wait: Span,
    /// The number of the last change that the caller has looked at.
    pub seen: u64,
}

#[derive(Default)]
pub struct Replies {
    watchers: BTreeMap<ConversationId, Vec<(Seq, oneshot::Sender<u64>)>>,
    /// At least as many as there are, since those that time out are dropped only now and then.
    watcher_count: usize,
    changes: u64,
    /// The number of each conversation's last change, and its cursor then. The newer map is first.
    recent: [BTreeMap<ConversationId, (u64, Seq)>; 2],
    recent_since: Time,
}

impl Replies {
    /// Resolves to the number of a change that may have ended the seq.
    pub fn watch(
        &mut self,
        Watch { conversation, seq, seen, .. }: &Watch,
        now: Time,
    ) -> Result<oneshot::Receiver<u64>> {
        self.forget_old(now);
        let (watcher, changed) = oneshot::channel();
        let last = self.recent.iter().find_map(|changes| changes.get(conversation));
        if let Some(&(number, _)) = last.filter(|(number, cursor)| number > seen && cursor >= seq) {
            watcher.send(number).ok();
            return Ok(changed);
        }
        if self.watcher_count >= MOST_WATCHERS {
            self.watchers.values_mut().for_each(|all| all.retain(|(_, it)| !it.is_canceled()));
            self.watchers.retain(|_, all| !all.is_empty());
            self.watcher_count = self.watchers.values().map(Vec::len).sum();
        }
        if self.watcher_count >= MOST_WATCHERS {
            return Err(Problem::overloaded());
        }
        self.watcher_count += 1;
        self.watchers.entry(conversation.clone()).or_default().push((*seq, watcher));
        Ok(changed)
    }

    /// `cursor` is `None` where the change was made elsewhere.
    pub fn changed(&mut self, id: &ConversationId, cursor: Option<Seq>, now: Time) {
        self.forget_old(now);
        self.changes += 1;
        let cursor = cursor.unwrap_or(Seq(limits::MAX_SEQ));
        let [newer, _] = &mut self.recent;
        newer.insert(id.clone(), (self.changes, cursor));

        let Some(watchers) = self.watchers.get_mut(id) else { return };
        for (_, watcher) in watchers.extract_if(.., |(seq, _)| *seq <= cursor) {
            watcher.send(self.changes).ok();
            self.watcher_count -= 1;
        }
        if watchers.is_empty() {
            self.watchers.remove(id);
        }
    }

    fn forget_old(&mut self, now: Time) {
        let [newer, older] = &mut self.recent;
        if now - self.recent_since > MEMORY.0 || newer.len() >= MEMORY.1 {
            *older = std::mem::take(newer);
            self.recent_since = now;
        }
    }
}
