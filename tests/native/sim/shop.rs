//! The user's own code, for streams that have functions: it turns each event into a row of its table.
//!
//! An event is `{"k": key, "n": label}`. With `"bad": "throws"` or `"bad": "sql"` it fails until the shop
//! is mended, and with `"emit": [stream, key, event, delay]` it emits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

use super::database::UserSql;
use super::http::{list, text};
use super::world::World;
use crate::config::{Delivery, StreamCode};
use crate::host::{Failure, Handled};
use crate::model::Seq;

pub const TABLE: &str = "CREATE TABLE IF NOT EXISTS shop (stream, key, n NOT NULL, stale)";

pub const HANDLES: StreamCode = StreamCode {
    handler: Some(Delivery::JavaScript),
    applies: false,
    resets: true,
    fetches_missing: false,
    finds_start: false,
    locates_events: false,
    numbers_events: false,
    orders_events: false,
};
pub const APPLIES: StreamCode = StreamCode { applies: true, ..HANDLES };

#[derive(Default)]
pub struct Shop {
    pub is_mended: Cell<bool>,
    /// The service that `handle` calls.
    pub is_service_down: Cell<bool>,
    /// What `startAfter` gives. It fails while there is none.
    pub starts: RefCell<Option<BTreeMap<String, i64>>>,
}

impl Shop {
    pub fn apply(
        &self,
        stream: &str,
        key: &str,
        event: &Value,
        is_stale: bool,
    ) -> Result<Handled, String> {
        let label = match event["bad"].as_str().filter(|_| !self.is_mended.get()) {
            Some("throws") => return Err("no such customer".into()),
            Some(_) => "NULL".into(),
            None => event["n"].to_string(),
        };
        let mut handled =
            sql(format!("INSERT INTO shop VALUES ('{stream}', '{key}', {label}, {is_stale})"));
        if let [stream, key, event, delay] = list(event.get("emit").unwrap_or(&json!([]))) {
            let emitted = json!({ "stream": stream, "key": key, "event": event, "delay": delay });
            handled.emitted.push(serde_json::from_str(&emitted.to_string()).unwrap());
        }
        Ok(handled)
    }

    pub fn handle(&self, turn: &Value) -> Result<Handled, Failure> {
        if self.is_service_down.get() {
            return Err(Failure::new("fetch failed"));
        }
        let mut all = Handled::default();
        for message in list(&turn["messages"]) {
            let one = self.apply(
                text(&turn["stream"]),
                text(&turn["key"]),
                &message["body"],
                message["stale"] == true,
            );
            let mut one =
                one.map_err(|error| Failure { permanent: true, ..Failure::new(error) })?;
            all.statements.append(&mut one.statements);
            all.emitted.append(&mut one.emitted);
        }
        Ok(all)
    }

    pub fn reset(&self, stream: &str, key: &str) -> Handled {
        sql(format!("DELETE FROM shop WHERE stream = '{stream}' AND key = '{key}'"))
    }

    pub fn start_after(&self, key: &str) -> Result<Option<Seq>, String> {
        let starts = self.starts.borrow();
        let starts = starts.as_ref().filter(|_| key != "unknowable");
        Ok(starts.ok_or("the table is away")?.get(key).copied().map(Seq))
    }
}

impl World {
    /// The labels in the user's table for one key, in the order in which they were written.
    pub fn rows(&self, stream: &str, key: &str) -> Vec<i64> {
        let query = format!(
            "SELECT n FROM shop WHERE stream = '{stream}' AND key = '{key}' ORDER BY rowid"
        );
        self.main.databases.borrow().values().flat_map(|d1| d1.database.column(&query)).collect()
    }
}

fn sql(statement: String) -> Handled {
    Handled { statements: vec![Rc::new(UserSql(statement))], ..Handled::default() }
}
