//! Bad input, what operators do about losses, and upkeep.

mod alerts;
mod backlog;
mod consuming;
mod counters;
mod databases;
mod erasing;
mod late;
mod notifying;
mod own_queue;
mod rejects;
mod retention;
mod shapes;
mod source;
mod storage;
mod truncating;
mod waiting;
mod wild;

use std::cell::Cell;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::consumer::{self, Payload, QueueBatch, QueueMessage};
use crate::delivery::link;
use crate::model::{News, Span, Time};
use crate::tests::sim::http::{conversation_path, text};
use crate::tests::sim::stage::{SECOND, Stage, column, numbered, ranges};

/// A queue message, with the consumer's verdict on it.
#[derive(Clone)]
struct Offer {
    id: String,
    content: Vec<u8>,
    is_rounded: bool,
    attempts: u32,
    sent_at: Option<Time>,
    verdict: Rc<Cell<Option<Verdict>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Acked,
    PutOff(Span),
}

impl QueueMessage for Offer {
    fn id(&self) -> String {
        self.id.clone()
    }

    fn attempts(&self) -> u32 {
        self.attempts
    }

    fn sent_at(&self) -> Option<Time> {
        self.sent_at
    }

    fn payload(&self) -> Payload {
        match self.is_rounded {
            true => Payload::Rounded(String::from_utf8(self.content.clone()).unwrap()),
            false => Payload::Bytes(self.content.clone()),
        }
    }

    fn ack(&self) {
        assert_eq!(self.verdict.replace(Some(Verdict::Acked)), None);
    }

    fn retry(&self, delay: Span) {
        assert_eq!(self.verdict.replace(Some(Verdict::PutOff(delay))), None);
    }
}

impl Stage {
    fn offer(&self, content: impl Into<Vec<u8>>) -> Offer {
        let (id, verdict) = (format!("m{}", self.new_label()), Rc::default());
        Offer {
            id,
            content: content.into(),
            is_rounded: false,
            attempts: 1,
            sent_at: None,
            verdict,
        }
    }

    /// Hands the consumer one batch.
    async fn hand_over(&self, queue: &str, offers: &[Offer], oldest: Option<Time>) -> News {
        offers.iter().for_each(|offer| offer.verdict.set(None));
        let batch =
            QueueBatch { queue: queue.into(), oldest_in_queue: oldest, messages: offers.to_vec() };
        let consume = async move |it: &_| consumer::consume_batch(it, &batch).await;
        self.main.invoke(self, consume).await.unwrap().remove(0).1
    }

    /// Each must be acknowledged. What they make due has run by the time that this returns.
    async fn take_offers(&self, queue: &str, offers: &[Offer]) {
        let news = self.hand_over(queue, offers, None).await;
        assert!(offers.iter().all(|offer| offer.verdict.get() == Some(Verdict::Acked)));
        self.main.invoke(self, async |it| link::wake(it, news).await).await.unwrap();
        self.sleep(SECOND).await;
    }

    async fn take(&self, queue: &str, contents: impl IntoIterator<Item = impl ToString>) {
        let offers: Vec<_> = contents.into_iter().map(|it| self.offer(it.to_string())).collect();
        self.take_offers(queue, &offers).await;
    }

    async fn rejects(&self) -> Vec<Value> {
        self.list("/v1/rejects?order=oldest").await
    }

    async fn gaps_of(&self, id: &str) -> Vec<Value> {
        self.list(&format!("/v1/gaps?order=oldest&conversationId={id}")).await
    }

    async fn on_gap(&self, gap: &Value, action: &str) -> Value {
        self.post(&format!("/v1/gaps/{}/{action}", text(&gap["id"])), json!({})).await
    }

    /// One field of each message that can be read.
    async fn stored(&self, id: &str, field: &str) -> Vec<Value> {
        column(&self.list(&format!("{}/messages", conversation_path(id))).await, field)
    }

    async fn arrive_all(&self, id: &str, seqs: impl IntoIterator<Item = i64>) {
        for seqs in Vec::from_iter(seqs).chunks(1_000) {
            self.api().append_all(seqs.iter().map(|&seq| numbered(id, seq)).collect()).await;
        }
    }

    fn sql(&self, statements: &str) {
        self.main.database.connection.execute_batch(statements).unwrap();
    }

    fn number(&self, query: &str) -> i64 {
        self.main.database.column(query)[0]
    }

    fn rows_in(&self, table: &str) -> i64 {
        self.number(&format!("SELECT count(*) FROM inorder_{table}"))
    }

    fn tables_holding(&self, needle: &str) -> Vec<String> {
        let database = &self.main.database;
        let holds = |table: &String| {
            let columns = format!("SELECT name FROM pragma_table_info('{table}')");
            let row = database.column::<String>(&columns).join(") || quote(");
            let found = format!("instr(quote({row}), '{needle}')");
            self.number(&format!("SELECT count(*) FROM {table} WHERE {found}")) > 0
        };
        let tables =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'inorder_*'";
        database.column(tables).into_iter().filter(holds).collect()
    }

    /// Copies the conversation `seed` under `count` more ids, which start with `prefix`.
    fn multiply(&self, prefix: &str, count: i64) {
        for (table, key) in
            [("conversations", "id"), ("messages", "conversation"), ("turns", "conversation")]
        {
            let columns = format!("SELECT name FROM pragma_table_info('inorder_{table}')");
            let columns: Vec<String> = self.main.database.column(&columns);
            let name = format!("printf('{prefix}%06d', n)");
            let values: Vec<_> =
                columns.iter().map(|it| if it == key { &*name } else { it }).collect();
            self.sql(&format!(
                "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {count})
                 INSERT INTO inorder_{table} ({}) SELECT {} FROM copies, inorder_{table} WHERE {key} = 'seed'",
                columns.join(", "),
                values.join(", ")
            ));
        }
    }

    /// SQLite's steps while `work` runs.
    async fn cost_of(&self, work: impl Future) -> i64 {
        self.main.database.steps.set(0);
        work.await;
        self.main.database.steps.get()
    }

    /// The most rows that changed in one millisecond while `work` ran. A batch takes at least two.
    async fn largest_write(&self, work: impl Future) -> u64 {
        let (largest, is_done) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(false)));
        let (noted, must_stop) = (largest.clone(), is_done.clone());
        self.spawn(async move |world| {
            while !must_stop.get() {
                let before = world.main.database.connection.total_changes();
                world.sleep(1).await;
                noted.update(|most| {
                    most.max(world.main.database.connection.total_changes() - before)
                });
            }
        });
        work.await;
        is_done.set(true);
        largest.get()
    }
}

/// An envelope that is rejected as `unknown_field`.
fn stray(id: &str, seq: i64) -> Value {
    json!({ "conversationId": id, "seq": seq, "stray": "secret" })
}
