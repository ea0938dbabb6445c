//! `/healthz`: whether the installation works, for a monitor.

use serde::Serialize;

use crate::api::request::Request;
use crate::delivery::link;
use crate::invocation::{HealthCheck, Invocation};
use crate::log;
use crate::model::{Code, Problem, Result, Span};
use crate::placement::{self, gather};
use crate::store::StoreError;
use crate::upkeep::Upkeep;
use crate::upkeep::canary::CanaryStatus;

/// How long one check's finding is given to everybody who asks.
const FRESH_FOR: Span = Span::seconds(1);
/// A check that has not ended by then was cancelled by the runtime, since its calls time out sooner.
const LONGEST_CHECK: Span = Span::seconds(30);
/// Waiting is by polling: the runtime may cancel a request that waits for another to wake it.
const POLL_INTERVAL: Span = Span(20);

/// The database, the settings, the dispatcher and the canary are in order.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Health {
    #[cfg_attr(test, schemars(extend("enum" = ["ok"])))]
    status: &'static str,
}

/// Anyone may call this, so an isolate runs one check at a time, and at most one a second.
pub async fn get_health(request: &Request<'_>) -> Result<Health> {
    let invocation = request.invocation();
    // A caller whose poll wakes late must still take the finding that it has waited for.
    let asked = invocation.now();
    loop {
        let (now, latest) = (invocation.now(), invocation.isolate.health.borrow().clone());
        match latest {
            Some(HealthCheck::Ended { at, finding }) if asked - at < FRESH_FOR => {
                return finding.map(|()| Health { status: "ok" });
            }
            Some(HealthCheck::Running { since }) if now - since < LONGEST_CHECK => {}
            _ => start_check(invocation),
        }
        invocation.host.sleep(POLL_INTERVAL).await;
    }
}

/// The check runs in the background, so that it ends even if its first caller hangs up.
fn start_check(invocation: &Invocation) {
    invocation.isolate.health.replace(Some(HealthCheck::Running { since: invocation.now() }));
    let checker = invocation.clone();
    invocation.spawn(async move {
        let finding = check(&checker).await;
        if let Err(problem) = &finding {
            checker.log_problem("unhealthy", problem);
        }
        checker.isolate.health.replace(Some(HealthCheck::Ended { at: checker.now(), finding }));
    });
}

async fn check(invocation: &Invocation) -> Result<()> {
    invocation.settings.check()?;
    placement::check(invocation).await?;
    gather::all(invocation, check_database).await.map(drop)
}

async fn check_database(invocation: &Invocation) -> Result<()> {
    let upkeep = Upkeep::read(invocation).await?;
    if log::is_at_storage_limit(invocation) {
        return Err(StoreError::Full.into());
    }
    // This shows whether there is room, and quota, even with no traffic.
    match invocation.try_a_write().await {
        // The dispatcher knows for how long writes have been failing.
        Err(error @ StoreError::Unknown(_)) => {
            link::health(invocation).await.and(Err(error.into()))
        }
        Err(error) => Err(error.into()),
        Ok(()) => link::health(invocation).await,
    }?;
    if upkeep.canary.status(&invocation.settings, invocation.now()) == CanaryStatus::Late {
        let detail = "The canary has not come back through the queue. Check that the queue is \
                      running, and that this Worker consumes it.";
        return Err(Problem::new(Code::CanaryLate, detail));
    }
    Ok(())
}
