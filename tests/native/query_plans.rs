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
    "inorder_gaps_asks",
    "inorder_gaps_late",
    "inorder_gaps_missing",
    "inorder_parked",
    "inorder_rejects",
    "inorder_streams",
    "inorder_totals",
    "inorder_upkeep",
    "sqlite_sequence",
];

/// Statements that start at one end of a table, and stop at their `LIMIT`.
const MAY_SCAN: &[(&str, &str)] = &[];

#[test]
fn every_statement_compiles_against_the_schema() {
    let database = Database::new();
    for sql in statements::ALL {
        let prepared = database.connection.prepare(sql.text);
        let prepared = prepared.unwrap_or_else(|error| panic!("{}: {error}", sql.name));
        let columns = prepared.column_names();
        assert!(columns.is_empty() || columns == ["json"], "{} returns {columns:?}", sql.name);
    }
}

#[test]
fn no_statement_scans_a_table_that_grows() {
    let database = Database::new();
    let scans = statements::ALL
        .iter()
        .flat_map(|sql| scanned(&database, sql.text).into_iter().map(|table| (sql.name, table)));
    let is_allowed = |(statement, table): &(&str, String)| {
        MAY_BE_SCANNED.contains(&table.as_str()) || MAY_SCAN.contains(&(statement, table))
    };
    let found: Vec<_> = scans.filter(|scan| !is_allowed(scan)).collect();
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
    let loops: BTreeMap<_, _> = with(["Next", "Prev"]).collect();
    with(["Rewind", "Last"])
        .filter(|(cursor, _)| loops.contains_key(cursor))
        .filter_map(|(cursor, _)| root_pages.get(&cursor))
        .flat_map(|page| {
            database.column(&format!("SELECT name FROM sqlite_schema WHERE rootpage = {page}"))
        })
        .collect()
}
