//! The manual's settings and limits are the product's. What can be seen from outside is checked in
//! `tests/e2e/docs/manual.test.mjs`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Deployment, Settings, StreamCode};
use crate::model::limits::{self, Bounds};

const SETTINGS: &str = include_str!("../../docs/settings.md");
const LIMITS: &str = include_str!("../../docs/limits.md");

struct Bare;

impl Deployment for Bare {
    fn has_binding(&self, name: &str) -> bool {
        name == "DB"
    }

    fn code_for(&self, _: &str) -> StreamCode {
        StreamCode::default()
    }
}

/// Each setting in the tables, with its default if it has one.
fn documented() -> BTreeMap<&'static str, Option<&'static str>> {
    let code = |cell: &'static str| cell.trim().strip_prefix('`')?.strip_suffix('`');
    let row = |line: &'static str| match line.split('|').collect::<Vec<_>>()[..] {
        ["", name, default, _meaning, ""] => Some((code(name)?, code(default))),
        _ => None,
    };
    SETTINGS.lines().filter_map(row).collect()
}

#[test]
fn the_settings_page_lists_exactly_the_variables_that_are_read() {
    let asked = RefCell::new(BTreeSet::new());
    let record = |name: &str| {
        asked.borrow_mut().insert(name.to_owned());
        None
    };
    Settings::read(&record, &Bare);
    assert_eq!(asked.take(), documented().into_keys().map(String::from).collect());
}

#[test]
fn setting_each_documented_default_changes_nothing() {
    let in_force = |it: Settings| {
        it.check().unwrap();
        let timing = (it.sweep_interval, it.canary_interval, it.calls_per_runner);
        let installation = (it.role, it.storage_limit, it.log_level, it.databases, timing);
        (installation, it.streams.default.in_force.clone())
    };
    let defaults = documented();
    let spelt_out = Settings::read(&|name| defaults[name].map(String::from), &Bare);
    assert_eq!(in_force(spelt_out), in_force(Settings::read(&|_| None, &Bare)));
}

#[test]
fn the_limits_page_has_the_limits_in_force() {
    let mb = |bytes: usize| bytes as f64 / 1e6;
    let statements = [
        ("an idempotency key", format!("{} bytes", limits::ID_BYTES)),
        ("an idempotency key", format!("{} bytes", limits::KEY_BYTES)),
        ("`body`", format!("{} bytes {} levels", limits::BODY_BYTES, limits::BODY_DEPTH)),
        ("A request", format!("{} MB", mb(limits::REQUEST_BYTES))),
        ("A batch", format!("{} envelopes", limits::BATCH_ENVELOPES)),
        ("`seq`", format!("{} above", limits::SEQ_JUMP)),
        ("A replay", format!("{} seqs {} turns", limits::REPLAY_SEQS, limits::REPLAY_TURNS)),
        ("`limit`", format!("{} and {} by default", limits::PAGE_MAX, limits::PAGE_DEFAULT)),
        ("An installation", format!("{} streams", limits::STREAMS)),
        ("An installation", format!("{} databases", limits::DATABASES)),
        ("`TURN_MAX_MESSAGES`", format!("{} MB", mb(limits::TURN_BYTES as usize))),
        ("`history`", format!("{} MB", mb(limits::HISTORY_BYTES as usize))),
        ("`skipped`", format!("{} ranges", limits::SKIPPED_RANGES)),
        ("last error", format!("{} characters", limits::ERROR_CHARS)),
        ("`waitMs`", format!("{} s", limits::CLAIM_WAIT.0 / 1_000)),
        ("A page", format!("{} MB", mb(limits::ANSWER_BYTES as usize))),
        ("`missed`", format!("{} messages", limits::MISSED_MESSAGES)),
        ("one isolate", format!("{} MB", mb(limits::INCOMING_BYTES))),
        ("Appends waiting", format!("{} MB", mb(Bounds::default().waiting_append_bytes))),
        ("D1 batch", format!("{} s", limits::BATCH_TIMEOUT.0 / 1_000)),
    ];
    let page = LIMITS.replace(',', "");
    for (subject, limit) in statements {
        let says_it = |line: &str| line.contains(subject) && line.contains(&format!(" {limit}"));
        assert!(page.lines().any(says_it), "docs/limits.md does not give {subject} as {limit}");
    }
}
