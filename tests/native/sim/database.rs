//! D1, as real SQLite with the real migrations and the limits that only production enforces.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use rusqlite::limits::Limit;
use rusqlite::types::{FromSql, ToSqlOutput, ValueRef};
use rusqlite::{Connection, StatementStatus, params_from_iter};

use super::history::Write;
use crate::store::{Parameter, Rows, Statement};

/// A Rust handler's own statement.
pub struct UserSql(pub String);

thread_local! {
    /// Blank databases with a journal. Compiling the statements costs more than a whole run does,
    /// so a run rolls its database back and leaves it to the next.
    static SPARE: RefCell<Vec<Connection>> = RefCell::default();
}

/// What [`Database::refuse`] makes SQL say.
pub const REFUSAL: &str = "refused on purpose";

pub struct Database {
    pub connection: Lent,
    /// SQLite's virtual machine steps: a count of work that does not depend on the machine.
    pub steps: Cell<i64>,
}

/// Goes back to [`SPARE`] when dropped, if it came from there.
pub struct Lent(Option<Connection>);

impl Deref for Lent {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if !self.is_autocommit() && self.execute_batch("ROLLBACK").is_ok() {
            SPARE.try_with(|spare| spare.borrow_mut().extend(self.0.take())).ok();
        }
    }
}

impl Database {
    pub fn new() -> Self {
        Self::restore("", 0)
    }

    /// Loads a dump that has had the first `applied` migrations, and applies the others.
    pub fn restore(dump: &str, applied: usize) -> Self {
        let connection = Connection::open_in_memory().unwrap();
        connection.set_prepared_statement_cache_capacity(512);
        connection.execute_batch("PRAGMA temp_store = MEMORY").unwrap();
        for (limit, value) in [
            (Limit::SQLITE_LIMIT_LENGTH, 2_000_000),
            (Limit::SQLITE_LIMIT_SQL_LENGTH, 100_000),
            (Limit::SQLITE_LIMIT_VARIABLE_NUMBER, 100),
            (Limit::SQLITE_LIMIT_FUNCTION_ARG, 32),
            (Limit::SQLITE_LIMIT_COLUMN, 100),
            (Limit::SQLITE_LIMIT_COMPOUND_SELECT, 5),
            (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 50),
            (Limit::SQLITE_LIMIT_EXPR_DEPTH, 100),
        ] {
            connection.set_limit(limit, value).unwrap();
        }
        connection.execute_batch(dump).unwrap();
        for (_, migration) in &crate::MIGRATIONS[applied..] {
            connection.execute_batch(migration).unwrap();
        }
        Self::of(connection)
    }

    /// A new database, whose [`Self::take_writes`] tells what has been committed.
    pub fn with_journal() -> Self {
        let database = SPARE.with_borrow_mut(Vec::pop).map(Self::of).unwrap_or_else(|| {
            let database = Self::new();
            let triggers = [include_str!("journal.sql"), include_str!("refusals.sql")].concat();
            database.connection.execute_batch(&triggers).unwrap();
            database
        });
        database.command("BEGIN");
        database
    }

    /// A new database, with a journal if this has one.
    pub fn another(&self) -> Self {
        if self.connection.is_autocommit() { Self::new() } else { Self::with_journal() }
    }

    fn of(connection: Connection) -> Self {
        let connection = Lent(Some(connection));
        Self { connection, steps: Cell::default() }
    }

    /// From now on, SQL refuses to change this conversation's row.
    pub fn refuse(&self, id: &str) {
        self.connection.execute_batch(include_str!("refusals.sql")).unwrap();
        self.connection.execute("INSERT INTO refused VALUES (?)", [id]).unwrap();
    }

    pub fn stop_refusing(&self) {
        self.command("DELETE FROM refused");
    }

    pub fn batch(&self, statements: &[Statement]) -> Result<Rows, String> {
        self.command("SAVEPOINT batch");
        let results: Result<_, _> = statements.iter().map(|it| self.run(it)).collect();
        // A full database may have rolled everything back by itself.
        if !self.connection.is_autocommit() {
            if results.is_err() {
                self.command("ROLLBACK TO batch");
            }
            self.command("RELEASE batch");
        }
        let by_statement = results.map_err(|error| match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::ConstraintViolation) => {
                format!("D1_ERROR: {error}: SQLITE_CONSTRAINT")
            }
            _ => format!("D1_ERROR: {error}: SQLITE_ERROR"),
        })?;
        Ok(Rows { by_statement, database_bytes: self.bytes() })
    }

    /// As workerd measures it: without the pages that deleting has freed.
    pub fn bytes(&self) -> i64 {
        let ask = |sql| {
            let mut pragma = self.connection.prepare_cached(sql).unwrap();
            pragma.query_row([], |row| row.get::<_, i64>(0)).unwrap()
        };
        (ask("PRAGMA page_count") - ask("PRAGMA freelist_count")) * 4_096
    }

    pub fn would_write(&self, statements: &[Statement]) -> bool {
        let only_reads = |sql| self.connection.prepare_cached(sql).unwrap().readonly();
        !statements
            .iter()
            .all(|it| matches!(it, Statement::Own(query) if only_reads(query.sql.text)))
    }

    /// Each with its conversation.
    pub fn take_writes(&self) -> Vec<(String, Write)> {
        let Ok(mut read) = self.connection.prepare_cached("SELECT * FROM journal") else {
            return Vec::new();
        };
        let rows = read.query_map([], |row| Ok((row.get(0)?, row.get::<_, String>(1)?))).unwrap();
        let parse = |(id, json): (_, String)| (id, serde_json::from_str(&json).expect(&json));
        let writes = rows.map(Result::unwrap).map(parse).collect();
        self.command("DELETE FROM journal");
        writes
    }

    /// Whether each text that is kept apart belongs to exactly one row, and each such row has its text.
    pub fn has_sound_texts(&self) -> bool {
        let named = "SELECT text_id FROM inorder_messages WHERE body = '' OR text_id NOT NULL
            UNION ALL SELECT text_id FROM inorder_turns WHERE reply = '' OR text_id NOT NULL ORDER BY 1";
        self.column::<i64>(named) == self.column::<i64>("SELECT id FROM inorder_texts ORDER BY id")
    }

    /// The first column of each row.
    pub fn column<T: FromSql>(&self, sql: &str) -> Vec<T> {
        let mut statement = self.connection.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    fn command(&self, sql: &str) {
        self.connection.prepare_cached(sql).unwrap().execute([]).unwrap();
    }

    fn run(&self, statement: &Statement) -> rusqlite::Result<Vec<String>> {
        let query = match statement {
            Statement::Own(query) => query,
            Statement::Foreign(foreign) => {
                let UserSql(sql) = foreign.downcast_ref().unwrap();
                return self.connection.execute(sql, []).map(|_| Vec::new());
            }
        };
        let values = query.values.iter().map(|parameter| match parameter {
            Parameter::Null => ValueRef::Null,
            Parameter::Number(number) => ValueRef::Real(*number),
            Parameter::Text(text) => ValueRef::Text(text.as_bytes()),
        });
        let mut prepared = self.connection.prepare_cached(query.sql.text)?;
        let values = params_from_iter(values.map(ToSqlOutput::Borrowed));
        let rows = prepared.query_map(values, |row| row.get("json"))?.collect();
        let steps = prepared.reset_status(StatementStatus::VmStep);
        self.steps.update(|total| total + i64::from(steps));
        rows
    }
}
