//! The alert for a database that takes no query, and so cannot keep it.

use serde_json::json;

use super::views::Alert;
use super::{AlertKind, posting, telling};
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::Problem;

/// Tells the log, `onAlert` and `ALERT_URL`, with one try each.
pub async fn tell(invocation: &Invocation, problem: &Problem) {
    let alert = Alert::unstored(AlertKind::Storage, problem.detail.clone(), invocation.now());
    invocation.log(Level::Error, "alert", json!(alert));
    telling::call_on_alert(invocation, &alert).await;
    posting::send(invocation, &format!("alerts_{}", invocation.nonce()), &[alert]).await;
}
