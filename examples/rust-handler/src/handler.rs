use inorder::{Done, Handler, HandlerError, Turn};
use worker::{D1Database, D1PreparedStatement, Env, query};

use crate::event::Event;

pub struct Tasks;

impl Handler for Tasks {
    async fn handle(turn: Turn, env: Env) -> Result<Done, HandlerError> {
        let db = env.d1("DB")?;
        let mut statements = Vec::new();
        for message in &turn.messages {
            // No retry will make a bad body readable.
            let event = message.body().map_err(|error| HandlerError::from(error).permanent())?;
            statements.push(statement_for(&db, &turn.conversation_id, event)?);
        }
        // Returned, not run: inorder runs them in the transaction that moves the cursor.
        Ok(Done::new().statements(statements))
    }
}

/// Neither statement is safe to repeat, and only an operator's replay would repeat one.
fn statement_for(db: &D1Database, id: &str, event: Event) -> worker::Result<D1PreparedStatement> {
    match event {
        Event::TaskCreated { title } => {
            query!(db, "INSERT INTO tasks (id, title) VALUES (?1, ?2)", id, title)
        }
        Event::TaskUpdated { title, add_minutes } => query!(
            db,
            "UPDATE tasks
             SET title = coalesce(?2, title), minutes = minutes + ?3, revision = revision + 1
             WHERE id = ?1",
            id,
            title,
            add_minutes,
        ),
    }
}
