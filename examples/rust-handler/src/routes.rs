//! These routes are open to anyone: put your own sign-in in front. inorder's take its tokens.

use inorder::{Envelope, Inorder, Receipt};
use serde::{Deserialize, Serialize};
use worker::{Context, D1PreparedStatement, Env, Method, Request, Response, Result};
use worker::{console_warn, query};

use crate::event::Event;

#[derive(Serialize, Deserialize)]
struct Task {
    id: String,
    title: String,
    minutes: u64,
    revision: u64,
}

pub async fn fetch(request: Request, env: Env, _: Context) -> Result<Response> {
    let path = request.path();
    match (request.method(), path.strip_prefix("/tasks/")) {
        (Method::Get, Some(id)) => show(&env, id).await,
        (Method::Post, Some(id)) => change(request, &env, id).await,
        // The HTTP API and the dashboard.
        _ => Inorder::new(&env).fetch(request).await,
    }
}

async fn show(env: &Env, id: &str) -> Result<Response> {
    let select = "SELECT id, title, minutes, revision FROM tasks WHERE id = ?1";
    match query!(&env.d1("DB")?, select, id)?.first::<Task>(None).await? {
        Some(task) => Response::from_json(&task),
        None => Response::error("There is no such task.", 404),
    }
}

/// Answers 202: the event is stored, and the handler will apply it.
async fn change(mut request: Request, env: &Env, id: &str) -> Result<Response> {
    let Ok(event) = request.json::<Event>().await else {
        return Response::error("Send a task-created or a task-updated event, as JSON.", 400);
    };
    let key = request.headers().get("idempotency-key")?;
    let client_ip = request.headers().get("cf-connecting-ip")?;

    let db = env.d1("DB")?;
    let mut statements = Vec::new();
    if let Event::TaskCreated { .. } = event {
        statements.push(query!(&db, "INSERT INTO task_ids (id) VALUES (?1)", id)?);
    }
    let audit = "INSERT INTO audit_log (task_id, client_ip) VALUES (?1, ?2)";
    statements.push(query!(&db, audit, id, client_ip)?);

    match append(env, id, &event, key, statements).await {
        Ok(receipts) => Ok(Response::from_json(&receipts.first())?.with_status(202)),
        Err(error) if error.code() == "statement_failed" => {
            console_warn!("{}", worker::Error::from(error));
            Response::error("A task is created once, and before it is updated.", 409)
        }
        Err(error) => Response::error(error.to_string(), error.status()),
    }
}

/// The event and the statements commit together. A repeated key does neither again.
async fn append(
    env: &Env,
    id: &str,
    event: &Event,
    key: Option<String>,
    statements: Vec<D1PreparedStatement>,
) -> Result<Vec<Receipt>, inorder::Error> {
    let mut envelope = Envelope::new(id, event)?;
    if let Some(key) = key {
        envelope = envelope.idempotency_key(key);
    }
    Inorder::new(env).append_with([envelope], statements).await
}
