//! The checks behind `inorder doctor`: what can differ between a real account and a local runtime.

use serde::Serialize;

use crate::api::request::Request;
use crate::delivery::link;
use crate::invocation::Invocation;
use crate::model::problem::{Problem, Result};
use crate::model::time::Span;
use crate::reports::stats::{self, Stats};
use crate::reports::streams::StreamState;
use crate::store::{StoreError, sql};
use crate::upkeep::canary::CanaryStatus;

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
    /// `schema`, `guard`, `canary`, `distance`, `settings` or `streams`.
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
    let invocation = request.invocation;
    // The stats name a table or a column of every migration.
    let findings = match stats::read(invocation, None).await {
        Ok(stats) => vec![
            ("schema", Ok("The database has every migration.".into())),
            ("guard", guard(invocation).await),
            ("canary", canary(&stats)),
            ("distance", distance(invocation).await),
            ("settings", settings(invocation)),
            ("streams", streams(&stats)),
        ],
        Err(problem) => {
            let remedy = "Check the database's binding, and apply the migrations.";
            vec![("schema", fault(&problem, remedy)), ("settings", settings(invocation))]
        }
    };
    let check = |(name, finding)| match finding {
        Ok(detail) => Check { name, ok: true, detail, remedy: None },
        Err((detail, remedy)) => Check { name, ok: false, detail, remedy: Some(remedy) },
    };
    Ok(Diagnosis { checks: findings.into_iter().map(check).collect() })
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

fn canary(stats: &Stats) -> Finding {
    match (stats.canary.status, stats.canary.round_trip_ms) {
        (CanaryStatus::Off, _) => Ok("The canary is off, so the queue was not checked.".into()),
        (CanaryStatus::Late, _) => Err((
            "The canary has not come back through the queue.".into(),
            "Check that the queue is running, and that this Worker consumes it.",
        )),
        (_, Some(took)) => Ok(format!("The last canary came back through the queue in {took}.")),
        (_, None) => Ok("The first canary has not come back yet, and is not late.".into()),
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

fn streams(stats: &Stats) -> Finding {
    let stopped = stats.streams.iter().filter_map(|stream| match stream.state {
        StreamState::Active => None,
        StreamState::Held => {
            Some(format!("\"{}\" is held, since its handler is down.", stream.name))
        }
        StreamState::Paused => Some(format!("\"{}\" is paused.", stream.name)),
    });
    let stopped: Vec<_> = stopped.collect();
    let remedy = "A held stream resumes when its handler answers. Resume a paused one in the \
                  dashboard, or at POST /v1/streams/{name}/resume.";
    match stopped.is_empty() {
        true => Ok("No stream is held or paused.".into()),
        false => Err((stopped.join(" "), remedy)),
    }
}

fn fault(problem: &Problem, remedy: &'static str) -> Finding {
    Err((problem.detail.clone(), remedy))
}
