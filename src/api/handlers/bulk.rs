//! Operators' actions on many things at once, in every database.

use serde::Serialize;

use super::after_action;
use crate::api::request::Request;
use crate::invocation::Invocation;
use crate::model::{News, Problem, Result, Time};
use crate::placement::{self, gather};
use crate::store::Query;

/// How many things a bulk action took.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BulkOutcome {
    pub count: usize,
    /// True when some are left: call again.
    more: bool,
}

/// What an action gives for one database: a count, and whether there is more.
type Step = Result<(usize, bool)>;

/// Runs `action` in every database. If one fails, the others have still acted.
pub async fn everywhere(
    request: &Request<'_>,
    action: impl AsyncFn(&Invocation, &mut News) -> Step,
) -> Result<BulkOutcome> {
    if request.entry.settings.databases.len() > 1 {
        placement::check(request.entry).await?;
    }
    let steps = gather::all(request.entry, async |there| act(there, &action).await).await?;
    Ok(steps.into_iter().fold(BulkOutcome::default(), BulkOutcome::and))
}

/// Rejects or alerts: things that each database numbers for itself.
pub struct Numbering {
    /// Reads when the last one up to an id was made.
    pub time_through: fn(i64) -> Query,
    /// Reads the id of the last one that was made by a time.
    pub id_through: fn(Time) -> Query,
}

/// As [`everywhere`], for an action that leaves out what came after `through_id`. It is given the
/// last id that it may take in each database: in the others, that goes by time.
pub async fn through(
    request: &Request<'_>,
    through_id: Option<i64>,
    numbering: &Numbering,
    action: impl AsyncFn(&Invocation, Option<i64>, &mut News) -> Step,
) -> Result<BulkOutcome> {
    let Some(id) = through_id.filter(|_| request.entry.settings.databases.len() > 1) else {
        return everywhere(request, async |there, news| action(there, through_id, news).await)
            .await;
    };
    let unknown = || Problem::invalid("throughId", "is no id of this installation");
    let own = request.numbering(id).ok_or_else(unknown)?;
    let time = own.first((numbering.time_through)(id)).await?;
    let others = everywhere(request, async |there, news| {
        let Some(time) = time.filter(|_| there.database != own.database) else {
            return Ok((0, false));
        };
        let last = there.first((numbering.id_through)(time)).await?;
        action(there, Some(last.unwrap_or(0)), news).await
    });
    let others = others.await?;
    // Its own database goes last. The action may delete the row that tells the time.
    if others.more {
        return Ok(others);
    }
    let step = act(&own, &async |there, news| action(there, through_id, news).await).await;
    Ok(others.and(step.map_err(|problem| gather::named(&own, problem))?))
}

async fn act(there: &Invocation, action: &impl AsyncFn(&Invocation, &mut News) -> Step) -> Step {
    let mut news = News::default();
    let step = action(there, &mut news).await;
    after_action(there, news, step).await
}

impl BulkOutcome {
    fn and(self, (count, more): (usize, bool)) -> Self {
        Self { count: self.count + count, more: self.more || more }
    }
}
