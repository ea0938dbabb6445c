//! `inorder/d1` runs the producer's own statements. This writes them out for it, and fails if they are stale.

use std::{env, fs};

use crate::store::statements::ALL;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/package/src/generated/sql.ts");
const HEADER: &str = "// Generated from src/**/*.sql by tests/native/client_sql.rs. Do not edit.\n\
                      import type { Query } from '../d1/database.ts';\n";
const SHARED: [(&str, &str); 7] = [
    ("relay_heads", "relayHeads"),
    ("relay_heads_sent", "relayHeadsSent"),
    ("relay_sent", "relaySent"),
    ("relay_unsent", "relayUnsent"),
    ("stamp_conversations", "stampConversations"),
    ("stamp_guard", "stampGuard"),
    ("stamp_messages", "stampMessages"),
];

#[test]
fn the_generated_statements_are_those_that_the_worker_runs() {
    let function = |(statement, name): (&str, &str)| {
        let (sql, parameters) = ALL.iter().find(|(sql, _)| sql.name == statement).unwrap();
        let names = Vec::from_iter(parameters.iter().map(|it| format!("'{it}'"))).join(" | ");
        let values = Vec::from_iter(parameters.iter().map(|it| format!("values.{it}"))).join(", ");
        format!(
            "\nexport const {name} = (values: Record<{names}, string | number | null>): Query => ({{\n  \
             sql: {:?},\n  values: [{values}],\n}});\n",
            sql.text
        )
    };
    let text = HEADER.to_owned() + &SHARED.map(function).concat();
    if env::var_os("INORDER_GENERATE").is_some() {
        fs::write(PATH, &text).unwrap();
    }
    let is_fresh = fs::read_to_string(PATH).unwrap().replace('\r', "") == text;
    assert!(is_fresh, "sql.ts is stale. Run: npm run generate");
}
