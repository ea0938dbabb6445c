//! Calls from the dispatcher to its runners.

use futures_util::stream::{self, LocalBoxStream};
use futures_util::{StreamExt, TryStreamExt, future};

use super::runner::{ASKING_TIME, Asked, Command};
use crate::config::Stream;
use crate::gaps::repair::MissingSeqs;
use crate::host::{Chunks, object_name};
use crate::invocation::Invocation;
use crate::model::{Problem, Span, Tally, limits, to_json};
use crate::scheduler::{Job, Report};
use crate::turns::Attempt;

/// A runner's reports, in the groups in which they come. It ends early if the runner is lost.
pub type Reports = LocalBoxStream<'static, Vec<Report>>;

/// Returns as soon as the runner has the jobs.
pub async fn run(invocation: &Invocation, runner: usize, jobs: Vec<Job>) -> Reports {
    let chunks = call(invocation, format!("runner-{runner}"), Command::Run(jobs)).await;
    let invocation = invocation.clone();
    let read = move |unread: &mut Vec<u8>, chunk: Result<Vec<u8>, String>| {
        let log = |error| invocation.log_problem("runner_lost", &Problem::unavailable(error));
        future::ready(chunk.map_err(log).ok().map(|bytes| {
            unread.extend(bytes);
            let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            let lines = Vec::from_iter(unread.drain(..whole));
            lines
                .split(|&byte| byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok())
                .collect()
        }))
    };
    chunks.scan(Vec::new(), read).boxed_local()
}

pub async fn abort(invocation: &Invocation, runner: usize, attempts: Vec<Attempt>) {
    drop(call(invocation, format!("runner-{runner}"), Command::Abort(attempts)).await);
}

/// Has a runner ask the stream's source. The answer has each range that it got to.
pub async fn ask(
    invocation: &Invocation,
    stream: &Stream,
    missing: Vec<MissingSeqs>,
    limit: Span,
) -> Vec<(MissingSeqs, Option<Tally>)> {
    invocation.spend(1);
    let command = Command::Ask { wanted: missing.clone(), limit, database: invocation.database };
    let answer = call(invocation, format!("source-{}", stream.name), command).await;
    let longest = Span(ASKING_TIME.0 + limit.0 + limits::BATCH_TIMEOUT.0);
    let answer = invocation.within(longest, answer.try_concat()).await.and_then(Result::ok);
    let asked: Option<Vec<Asked>> = answer.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let asked = asked.unwrap_or_else(|| (0..missing.len()).map(|place| (place, None)).collect());
    asked
        .into_iter()
        .filter_map(|(place, tally)| Some((missing.get(place)?.clone(), tally)))
        .collect()
}

/// A call that fails, or is not answered in time, is a stream of one error.
async fn call(invocation: &Invocation, name: String, command: Command) -> Chunks {
    let call =
        invocation.host.call_runner(object_name(&name, invocation.database), to_json(&command));
    drop(command);
    let answer = invocation.within(limits::BATCH_TIMEOUT, call).await;
    let answer = answer.unwrap_or_else(|| Err("the runner did not answer".into()));
    answer.unwrap_or_else(|error| stream::once(future::ready(Err(error))).boxed_local())
}
