//! The HTTP API: routes, tokens and problem answers.

mod auth;
mod handlers;
mod incoming;
mod input;
#[cfg(test)]
mod openapi;
mod request;
mod response;
mod routes;

use serde_json::json;

pub use self::incoming::Incoming;
use self::request::Request;
pub use self::response::Response;
use self::routes::Match;
use crate::config::Level;
use crate::invocation::Invocation;
use crate::model::{Code, Problem, Result};
use crate::placement;

pub async fn handle(invocation: &Invocation, incoming: &dyn Incoming) -> Response {
    let (method, target) = (incoming.method(), incoming.target());
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let origin = allowed_origin(invocation, incoming);
    let response = match (method.as_str(), &origin) {
        ("OPTIONS", Some(_)) => Ok(Response::preflight()),
        ("HEAD", _) => answer(invocation, incoming, "GET", path, query).await,
        (method, _) => answer(invocation, incoming, method, path, query).await,
    };
    response.unwrap_or_else(|problem| Response::problem(&problem)).shared_with(origin)
}

async fn answer(
    invocation: &Invocation,
    incoming: &dyn Incoming,
    method: &str,
    path: &str,
    query: &str,
) -> Result<Response> {
    let (route, id) = match routes::find(method, path) {
        Match::Route(route, id) => (route, id),
        Match::Methods(allowed) => {
            let detail = format!("This path takes {allowed} only.");
            let problem = Problem::new(Code::MethodNotAllowed, detail);
            return Ok(Response::problem(&problem).header("allow", allowed));
        }
        Match::None => {
            let asset = Response::asset(path).filter(|_| method == "GET");
            let detail = "There is no such route. /openapi.json lists them; percent-encode any id.";
            return asset.ok_or_else(|| Problem::new(Code::NotFound, detail));
        }
    };
    let access = auth::authorize(&invocation.settings, incoming, route.need)?;
    let (home, room) = Default::default();
    let request =
        Request { entry: invocation, home, incoming, access, raw_id: id, raw_query: query, room };
    let mut answer = (route.answer)(&request).await;
    // While a database is being added, old code must not tell a worker that its turn is gone.
    let is_not_found = answer.as_ref().is_err_and(|problem| problem.code == Code::NotFound);
    if is_not_found && method != "GET" && request.home.get().is_some() {
        answer = placement::require_whole_list(request.invocation()).await.and(answer);
    }
    answer.inspect_err(|problem| {
        // The health check logs for itself, since anyone may call it as often as they like.
        if problem.code.status() >= 500 && route.path != "/healthz" {
            let (code, cause) = (problem.code, problem.to_string());
            let fields =
                json!({ "method": method, "route": route.path, "code": code, "cause": cause });
            invocation.log(Level::Error, "request_failed", fields);
        }
    })
}

fn allowed_origin(invocation: &Invocation, incoming: &dyn Incoming) -> Option<String> {
    let allowed = &invocation.settings.cors_origins;
    let origin = (!allowed.is_empty()).then(|| incoming.header("origin"))??;
    let is_match =
        |it: &String| it == "*" || it.trim_end_matches('/').eq_ignore_ascii_case(&origin);
    allowed.iter().any(is_match).then_some(origin)
}
