//! One database as its callers meet it, with what can go wrong with it alone.

use std::cell::Cell;
use std::rc::Rc;

use super::database::{Database, REFUSAL, UserSql};
use super::world::World;
use crate::store::{Rows, Statement, StoreError};

pub struct D1 {
    pub database: Database,
    pub is_down: Cell<bool>,
    pub is_over_quota: Cell<bool>,
    /// Batches that would write fail, and those that only read do not.
    pub are_writes_failing: Cell<bool>,
    /// For scripted races: the next batch whose SQL has this text is held up on its way this long.
    pub hold: Cell<Option<(&'static str, i64)>>,
    /// So many batches that have a handler's statements lose their connection on the way.
    pub foreign_losses: Cell<usize>,
    /// Round trips so far.
    pub batches: Cell<usize>,
}

impl D1 {
    pub fn new(database: Database) -> Rc<Self> {
        database.connection.execute_batch(super::shop::TABLE).unwrap();
        Rc::new(Self {
            database,
            is_down: Cell::new(false),
            is_over_quota: Cell::new(false),
            are_writes_failing: Cell::new(false),
            hold: Cell::new(None),
            foreign_losses: Cell::new(0),
            batches: Cell::new(0),
        })
    }

    /// Returns the rows, and whether anything was written.
    pub async fn run(
        &self,
        world: &World,
        binding: &str,
        statements: &[Statement],
    ) -> Result<(Rows, bool), String> {
        self.batches.update(|count| count + 1);
        let is_failing = self.are_writes_failing.get() && self.database.would_write(statements);
        if self.is_down.get() || is_failing {
            return Err("D1_ERROR: D1 DB is overloaded.".into());
        }
        if self.is_over_quota.get() {
            return Err(
                "D1_ERROR: Your account has exceeded D1's free tier daily row write limit.".into(),
            );
        }
        if let Some((_, millis)) = self.hold.get().filter(|(sql, _)| has(statements, sql)) {
            self.hold.take();
            world.sleep(millis).await;
        }
        if world.is_traced.get() {
            let names = Vec::from_iter(statements.iter().map(name));
            world.trace(format_args!("batch in {binding}: {}", names.join(" ")));
        }
        if self.foreign_losses.get() > 0
            && statements.iter().any(|it| matches!(it, Statement::Foreign(_)))
        {
            self.foreign_losses.update(|count| count - 1);
            return Err("Network connection lost.".into());
        }
        if has_foreign(statements, HEAVY_STATEMENT) {
            return Err("D1_ERROR: D1 DB exceeded its CPU time limit and was reset.".into());
        }
        if has_foreign(statements, ODD_STATEMENT) {
            return Err("D1_ERROR: an error of a kind that inorder has never heard of".into());
        }
        let changes = self.database.connection.total_changes();
        let rows = self.database.batch(statements).inspect_err(|error| judge(world, error))?;
        Ok((rows, self.database.connection.total_changes() > changes))
    }
}

/// D1 refuses a batch with this statement, in words that are not SQLite's.
pub const ODD_STATEMENT: &str = "BEGIN";

/// D1 is reset by a batch with this statement.
pub const HEAVY_STATEMENT: &str = "VACUUM";

fn has_foreign(statements: &[Statement], text: &str) -> bool {
    statements.iter().any(|it| matches!(it, Statement::Foreign(foreign) if foreign.downcast_ref().is_some_and(|UserSql(sql)| sql == text)))
}

fn name(statement: &Statement) -> &str {
    match statement {
        Statement::Own(query) => query.sql.name,
        Statement::Foreign(_) => "(a handler's)",
    }
}

fn has(statements: &[Statement], sql: &str) -> bool {
    statements.iter().any(|it| matches!(it, Statement::Own(query) if query.sql.text.contains(sql)))
}

/// SQLite itself may refuse a batch only for a guard, for a handler's bad statement, or on purpose.
fn judge(world: &World, error: &str) {
    match StoreError::new(error.to_owned(), &[]) {
        StoreError::Stale => world.see("a guard aborts a batch"),
        StoreError::Full => world.see("the database is full"),
        StoreError::OtherWorker => {}
        _ if error.contains("shop.n") => world.see("the shop's SQL is bad"),
        _ if error.contains(REFUSAL) => world.see("SQL refuses a batch"),
        _ => world.require(error.contains("effects"), error),
    }
}
