// A dependant that does as the test says: its handler asks the SCRIPT binding what to make of each
// turn, and its route appends whatever it is sent.

use std::error::Error as _;
use std::time::Duration;

use inorder::{
    Applying, Done, Envelope, Handler, HandlerError, Inorder, Message, Receipt, Stream, Streams,
    Turn,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use worker::{Context, D1PreparedStatement, Env, Method, Request, RequestInit, Response, Result};

inorder::export!(streams = streams, fetch = routes);

#[derive(Serialize, Deserialize)]
struct Event {
    key: String,
    n: u64,
    at: Option<String>,
}

fn streams() -> Streams {
    let stream = |name| Stream::<Event>::new(name).queue(name).key(|it| it.key.clone()).apply(note);
    let timed = stream("timed").id(|it| it.n).order_by(|it| (it.at.clone(), it.n));
    let live = stream("live")
        .seq(|it| it.n)
        .start_after(async |key, _| Ok((key == "old").then_some(40)))
        .fetch_missing(async |key, seqs, _| {
            let found = seqs.filter(|_| key == "old");
            Ok(found.map(|n| Event { key: key.clone(), n, at: None }).collect())
        });
    Streams::new().with(timed).with(live).handler::<Scripted>().on_alert(async |alert, _| {
        worker::console_log!("heard of a {} in {}", alert["kind"], alert["conversationId"]);
        Ok(())
    })
}

fn note(event: Event, at: &Applying) -> Result<Done, HandlerError> {
    let row = format!("{} {}", at.key, event.n);
    Ok(Done::new().statements([worker::query!(&at.db, "INSERT INTO rooms VALUES (?1, '')", row)?]))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Script {
    append: Vec<Draft>,
    sql: Option<Vec<String>>,
    /// The binding that `sql` is prepared on, where that is not DB.
    database: Option<String>,
    reply: Option<Value>,
    error: Option<String>,
    retry_after_ms: Option<u64>,
    panic: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Draft {
    /// With `stream`, this is the key.
    id: String,
    stream: Option<String>,
    body: Value,
    key: Option<String>,
    expected_seq: Option<u64>,
    lock_token: Option<String>,
    parent_seq: Option<u64>,
    deliver: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Call {
    Reply(String, u64, u64),
    Cancel(String, bool),
    Database(String),
}

struct Scripted;

impl Handler for Scripted {
    async fn handle(turn: Turn, env: Env) -> Result<Done, HandlerError> {
        let mut init = RequestInit::new();
        init.with_method(Method::Post).with_body(Some(describe(&turn)?.to_string().into()));
        let mut answer = env.service("SCRIPT")?.fetch("https://script/", Some(init)).await?;
        let script: Script = serde_json::from_str(&answer.text().await?)?;

        assert!(!script.panic, "as scripted");
        if !script.append.is_empty() {
            append(&env, script.append, None).await?;
        }
        if let Some(error) = script.error.map(HandlerError::new) {
            return Err(match script.retry_after_ms {
                Some(wait) => error.retry_after(Duration::from_millis(wait)),
                None => error,
            });
        }
        let done =
            Done::new().statements(prepare(&env, script.database, script.sql)?.unwrap_or_default());
        Ok(match script.reply {
            Some(reply) => done.reply(&reply)?,
            None => done,
        })
    }
}

async fn routes(mut request: Request, env: Env, _: Context) -> Result<Response> {
    let answer = match request.path().as_str() {
        "/append" => {
            let script: Script = serde_json::from_str(&request.text().await?)?;
            append(&env, script.append, prepare(&env, script.database, script.sql)?)
                .await
                .map(|it| json!(it))
        }
        "/call" => call(Inorder::new(&env), serde_json::from_str(&request.text().await?)?).await,
        _ => return Inorder::new(&env).fetch(request).await,
    };
    match answer {
        Ok(answer) => Response::from_json(&answer),
        Err(error) => Response::from_json(&json!({
            "code": error.code(),
            "index": error.index(),
            "headSeq": error.head_seq(),
            "text": error.to_string(),
            "source": error.source().map(ToString::to_string),
        })),
    }
}

async fn call(inorder: Inorder, call: Call) -> Result<Value, inorder::Error> {
    Ok(match call {
        Call::Reply(id, seq, wait_ms) => {
            let turn = inorder.reply(&id, seq, Duration::from_millis(wait_ms)).await?;
            json!({ "turn": turn.map(|it| (it.reply::<Value>().unwrap(), it.status, it.to_seq)) })
        }
        Call::Database(id) => json!({ "database": inorder.database(&id).await? }),
        Call::Cancel(id, drop_backlog) => {
            let cancelled = inorder.cancel(&id, drop_backlog).await?;
            json!({ "turnId": cancelled.turn_id, "dropped": cancelled.dropped })
        }
    })
}

async fn append(
    env: &Env,
    drafts: Vec<Draft>,
    statements: Option<Vec<D1PreparedStatement>>,
) -> Result<Vec<Receipt>, inorder::Error> {
    let envelope = |draft: Draft| {
        let it = match draft.stream {
            Some(stream) => Inorder::new(env).envelope(&stream, &draft.id, &draft.body)?,
            None => Envelope::new(draft.id, &draft.body)?,
        };
        let it = draft.key.into_iter().fold(it, Envelope::idempotency_key);
        let it = draft.expected_seq.into_iter().fold(it, Envelope::expected_seq);
        let it = draft.lock_token.into_iter().fold(it, Envelope::lock_token);
        let it = draft.parent_seq.into_iter().fold(it, Envelope::parent_seq);
        Ok(draft.deliver.into_iter().fold(it, Envelope::deliver))
    };
    let envelopes = drafts.into_iter().map(envelope).collect::<Result<Vec<_>, inorder::Error>>()?;
    match statements {
        Some(statements) => Inorder::new(env).append_with(envelopes, statements).await,
        None => Inorder::new(env).append(envelopes).await,
    }
}

fn prepare(
    env: &Env,
    database: Option<String>,
    sql: Option<Vec<String>>,
) -> Result<Option<Vec<D1PreparedStatement>>> {
    let db = env.d1(database.as_deref().unwrap_or("DB"))?;
    Ok(sql.map(|texts| texts.iter().map(|text| db.prepare(text)).collect()))
}

fn describe(turn: &Turn) -> serde_json::Result<Value> {
    let messages = |messages: &[Message]| {
        let one = |it: &Message| Ok((it.seq, it.parent_seq, it.body::<&RawValue>()?.to_string()));
        messages.iter().map(one).collect::<serde_json::Result<Vec<_>>>()
    };
    let mut history = Vec::new();
    for it in &turn.history {
        history.push(json!({ "messages": messages(&it.messages)?, "reply": it.reply::<Value>()? }));
    }
    let skipped: Vec<_> =
        turn.skipped.iter().map(|it| (it.from_seq, it.to_seq, it.reason)).collect();
    Ok(json!({
        "id": turn.id,
        "conversationId": turn.conversation_id,
        "stream": turn.stream,
        "key": turn.key,
        "database": turn.database,
        "attempt": turn.attempt,
        "replay": turn.replay,
        "messages": messages(&turn.messages)?,
        "skipped": skipped,
        "history": history,
    }))
}
