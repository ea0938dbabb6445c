//! Every statement compiles, and none reads a table that grows from end to end.

use std::collections::{BTreeMap, BTreeSet};

use super::sim::database::Database;
use crate::store::statements;

/// These are pruned, or hold only what is under way or awaits a person.
const MAY_BE_SCANNED: &[&str] = &[
    "inorder_alerts",
    "inorder_alerts_open",
    "inorder_conversations_due",
    "inorder_counts",
    // Read from its start, as far as what is due.
    "inorder_follow_ups_due",
    "inorder_gaps_asks",
    "inorder_gaps_late",
    "inorder_gaps_missing",
    "inorder_parked",
    "inorder_rebuilds",
    "inorder_rejects",
    "inorder_rejects_waiting",
    "inorder_stops",
    "inorder_streams",
    "inorder_totals",
    "inorder_upkeep",
    "inorder_windows",
    "sqlite_sequence",
];

#[test]
fn every_statement_compiles_against_the_schema() {
    let database = Database::new();
    let fault = |name: &str, text: &str| match database.connection.prepare(text) {
        Ok(prepared) if matches!(prepared.column_names()[..], [] | ["json"]) => None,
        Ok(prepared) => Some(format!("{name} returns {:?}", prepared.column_names())),
        Err(error) => Some(format!("{name}: {:.100}", error.to_string())),
    };
    assert_eq!(
        Vec::from_iter(statements::ALL.iter().filter_map(|(it, _)| fault(it.name, it.text))),
        [""; 0]
    );
}

#[test]
fn no_statement_scans_a_table_that_grows() {
    let database = Database::new();
    let scans = statements::ALL.iter().flat_map(|(sql, _)| {
        scanned(&database, sql.text).into_iter().map(|table| (sql.name, table))
    });
    let found: Vec<_> = scans.filter(|(_, table)| !MAY_BE_SCANNED.contains(&&**table)).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_scan_is_noticed_under_an_alias() {
    let scanned = |sql| Vec::from_iter(scanned(&Database::new(), sql));
    assert_eq!(
        scanned("SELECT body FROM inorder_messages AS m WHERE seq = 1"),
        ["inorder_messages"]
    );
    assert!(scanned("SELECT body FROM inorder_messages WHERE conversation = 'c'").is_empty());
}

/// The tables and indexes that the plan of `sql` steps through from one end. It reads the compiled
/// program, since `EXPLAIN QUERY PLAN` shows aliases, which look like common table expressions.
fn scanned(database: &Database, sql: &str) -> BTreeSet<String> {
    let mut explain = database.connection.prepare(&format!("EXPLAIN {sql}")).unwrap();
    let read = |row: &rusqlite::Row| Ok((row.get("opcode")?, row.get("p1")?, row.get("p2")?));
    let program: Vec<(String, i64, i64)> =
        explain.raw_query().mapped(read).map(Result::unwrap).collect();
    let with = |opcodes: [&'static str; 2]| {
        let matching = program.iter().filter(move |(opcode, ..)| opcodes.contains(&&**opcode));
        matching.map(|&(_, cursor, page)| (cursor, page))
    };
    let root_pages: BTreeMap<_, _> = with(["OpenRead", "OpenWrite"]).collect();
    // `max(id)` is compiled as a loop that is left after its first row.
    let is_max = |steps: &[(String, i64, i64)]| steps[0].0 == "AggStep" && steps[1].0 == "Goto";
    let repeats = program.windows(3).filter(|steps| !is_max(steps)).map(|steps| &steps[2]);
    let repeats = repeats.filter(|(opcode, ..)| opcode == "Next" || opcode == "Prev");
    let loops: BTreeSet<_> = repeats.map(|&(_, cursor, _)| cursor).collect();
    with(["Rewind", "Last"])
        .filter(|(cursor, _)| loops.contains(cursor))
        .filter_map(|(cursor, _)| root_pages.get(&cursor))
        .flat_map(|page| {
            database.column(&format!("SELECT name FROM sqlite_schema WHERE rootpage = {page}"))
        })
        .collect()
}
