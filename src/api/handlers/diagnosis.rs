//! The checks behind `inorder doctor`: what can differ between a real account and a local runtime.

use futures_util::future::join_all;
use serde::Serialize;

use crate::api::request::Request;
use crate::delivery::link;
use crate::invocation::Invocation;
use crate::model::{Problem, Result, Span};
use crate::placement;
use crate::reports::conversations::State;
use crate::reports::stats::Survey;
use crate::reports::{stats, streams};
use crate::store::{StoreError, sql};
use crate::turns::gate::Gate;
use crate::upkeep::canary;

/// A round trip within a region takes less, and one across an ocean takes more.
const NEAR: Span = Span(60);

/// Whether the installation works, check by check.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Diagnosis {
    /// Those that need the database are left out if `schema` fails.
    checks: Vec<Check>,
}

/// One check of a diagnosis.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Check {
    /// `schema`, `guard`, `writes`, `canary` and `distance`, once for each database; then `settings`,
    /// `databases` and `streams`.
    name: &'static str,
    ok: bool,
    /// What was found.
    detail: String,
    /// What to do about it. Null if it is in order.
    remedy: Option<&'static str>,
}

/// What was found; and if that is a fault, its remedy.
type Finding = Result<String, (String, &'static str)>;

pub async fn get_diagnosis(request: &Request<'_>) -> Result<Diagnosis> {
    let invocation = request.entry;
    let mut checks: Vec<_> =
        join_all(invocation.databases().map(check_database)).await.into_iter().flatten().collect();
    checks.push(Check::new("settings", settings(invocation)));
    if checks.iter().all(|check| check.ok || check.name != "schema") {
        checks.push(Check::new("databases", databases(invocation).await));
        checks.push(Check::new("streams", streams(invocation).await));
        checks.push(Check::new("keys", keys(invocation).await));
    }
    Ok(Diagnosis { checks })
}

async fn check_database(there: Invocation) -> Vec<Check> {
    // A survey names a table or a column of every migration, so it fails if one is lacking.
    let mut checks = match Survey::read(&there, None).await {
        Ok(_) => vec![
            Check::new("schema", Ok("The database has every migration.".into())),
            Check::new("guard", guard(&there).await),
            Check::new("writes", writes(&there).await),
            Check::new("canary", canary(&there).await),
            Check::new("distance", distance(&there).await),
        ],
        Err(problem) => {
            let remedy = "Check the database's binding, and apply the migrations.";
            vec![Check::new("schema", fault(&problem, remedy))]
        }
    };
    if there.settings.databases.len() > 1 {
        checks.iter_mut().for_each(|it| it.detail = format!("{}: {}", there.binding(), it.detail));
    }
    checks
}

impl Check {
    fn new(name: &'static str, finding: Finding) -> Self {
        match finding {
            Ok(detail) => Self { name, ok: true, detail, remedy: None },
            Err((detail, remedy)) => Self { name, ok: false, detail, remedy: Some(remedy) },
        }
    }
}

async fn databases(invocation: &Invocation) -> Finding {
    match placement::check(invocation).await {
        Ok(()) => Ok(format!("The databases are {}.", invocation.settings.databases.join(", "))),
        Err(problem) => fault(&problem, "INORDER_DATABASES may only grow, at its end."),
    }
}

/// D1 reports a failed guard only in the text of an error, so this rests on that wording.
async fn guard(invocation: &Invocation) -> Finding {
    let remedy = "If this persists, report it as a bug: writers that meet get 503, and must retry.";
    match invocation.execute(sql!(trip_the_guard)).await {
        Err(StoreError::Stale) => Ok("A failed guard is refused, and recognized.".into()),
        Err(other) => {
            Err((format!("A failed guard was not recognized: {}", Problem::from(other)), remedy))
        }
        Ok(()) => Err((
            "A failed guard did not stop its write.".into(),
            "Make the table inorder_guard again as the first migration does. Order depends on it.",
        )),
    }
}

async fn writes(invocation: &Invocation) -> Finding {
    let has_room = async {
        invocation.try_a_write().await?;
        if crate::log::is_at_storage_limit(invocation) {
            Err(StoreError::Full.into())
        } else {
            link::health(invocation).await
        }
    };
    match has_room.await {
        Ok(()) => Ok("The dispatcher's writes commit, and the database has room.".into()),
        Err(problem) => fault(&problem, "See what the logs say, and the runbook's entry for it."),
    }
}

async fn canary(invocation: &Invocation) -> Finding {
    if invocation.settings.canary_interval.is_none() {
        return Ok("The canary is off, so the queue was not checked.".into());
    }
    let remedy = "Check that the queue is running, and that this Worker consumes it. A new queue \
                  can be slow at first, so try again.";
    match canary::send_and_await(invocation).await {
        Ok(Some(took)) => Ok(format!("A canary came back through the queue in {took}.")),
        Ok(None) => Err(("A canary has not come back through the queue in time.".into(), remedy)),
        Err(problem) => fault(&problem, remedy),
    }
}

async fn distance(invocation: &Invocation) -> Finding {
    let remedy = "Check the INORDER_DISPATCHER binding.";
    let took = match link::distance(invocation).await {
        Ok(took) => took,
        Err(problem) => return Err((format!("The dispatcher did not answer: {problem}"), remedy)),
    };
    let detail = format!("The dispatcher's round trip to D1 took {} ms.", took.0);
    let remedy = "Every turn waits for such trips. If they stay slow, set OBJECT_LOCATION to the \
                  database's region.";
    if took <= NEAR { Ok(detail) } else { Err((detail, remedy)) }
}

fn settings(invocation: &Invocation) -> Finding {
    match invocation.settings.check() {
        Ok(()) => Ok("Every setting is valid.".into()),
        Err(problem) => fault(&problem, "Correct the setting, and deploy again."),
    }
}

async fn streams(invocation: &Invocation) -> Finding {
    let views = match streams::list(invocation).await {
        Ok(views) => views,
        Err(problem) => return fault(&problem, "Try again."),
    };
    let stopped = views.iter().filter_map(|stream| match stream.state {
        Gate::Open | Gate::Misconfigured => None,
        Gate::HandlerDown => {
            Some(format!("\"{}\" is held, since its handler is down.", stream.name))
        }
        Gate::Paused => Some(format!("\"{}\" is paused.", stream.name)),
    });
    let stopped: Vec<_> = stopped.collect();
    let remedy = "A held stream resumes when its handler answers. Resume a paused one in the \
                  dashboard, or at POST /v1/streams/{name}/resume.";
    match stopped.is_empty() {
        true => Ok("No stream is held or paused.".into()),
        false => Err((stopped.join(" "), remedy)),
    }
}

async fn keys(invocation: &Invocation) -> Finding {
    let stats = match stats::read(invocation, None).await {
        Ok(stats) => stats,
        Err(problem) => return fault(&problem, "Try again."),
    };
    let count = |state| stats.conversations.get(&state).copied().unwrap_or(0);
    let remedy = "`npx inorder status` lists them. `npx inorder retry` runs failed events again, and \
                  `npx inorder skip` gives them up, or the events that are missing.";
    match (count(State::Failed), count(State::Gap)) {
        (0, 0) => Ok("No key is blocked.".into()),
        (failed, gap) => Err((
            format!("Keys that are blocked: {failed} by a failure, and {gap} by a missing event."),
            remedy,
        )),
    }
}

fn fault(problem: &Problem, remedy: &'static str) -> Finding {
    Err((problem.detail.clone(), remedy))
}
