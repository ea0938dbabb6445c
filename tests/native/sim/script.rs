//! A handler and a gap source that do as a test tells them, and remember each call.

use std::cell::RefCell;
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::database::UserSql;
use super::history::Seq;
use super::http::{content, list, number};
use super::objects::Instance;
use super::world::World;
use crate::config::Target;
use crate::host::{Answer, Content, Failure, Handled, Post};

/// Until it is given a rule, the calls go to the simulation's own handler or source.
#[derive(Default)]
pub struct Script {
    rule: RefCell<Option<Rc<Rule>>>,
    calls: RefCell<Vec<Call>>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub target: Target,
    pub headers: Vec<(&'static str, String)>,
    /// The turn, or the range that is asked for.
    pub data: Value,
    pub began: i64,
    /// When it was answered or aborted.
    pub ended: Option<i64>,
    pub is_answered: bool,
}

#[derive(Clone, Debug)]
pub struct Reaction {
    after: i64,
    /// `None` if the connection is refused.
    status: Option<u16>,
    retry_after: Option<String>,
    body: String,
    is_cut_off: bool,
    /// These two are for a handler in process.
    statements: Vec<&'static str>,
    crashes: bool,
}

/// Notes the end of a call, however it comes.
struct Open<'a>(&'a Script, &'a World, usize);

impl Script {
    /// `rule` is given the `data` of each post.
    pub fn follow(&self, rule: impl Fn(&Value) -> Reaction + 'static) {
        self.rule.replace(Some(Rc::new(rule)));
    }

    pub fn always(&self, reaction: Reaction) {
        self.follow(move |_| reaction.clone());
    }

    pub fn is_set(&self) -> bool {
        self.rule.borrow().is_some()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.borrow().clone()
    }

    pub fn calls_for(&self, id: &str) -> Vec<Call> {
        self.calls.borrow().iter().filter(|it| it.data["conversationId"] == id).cloned().collect()
    }

    /// The seqs of each call for one conversation.
    pub fn turns(&self, id: &str) -> Vec<Vec<Seq>> {
        self.calls_for(id).iter().map(|call| seqs(&call.data)).collect()
    }

    /// The most calls that were ever open together.
    pub fn most_at_once(&self) -> usize {
        let calls = self.calls.borrow();
        let is_open_at = |call: &&Call, at| call.began <= at && call.ended.is_none_or(|it| it > at);
        let open_at = |at| calls.iter().filter(|call| is_open_at(call, at)).count();
        calls.iter().map(|call| open_at(call.began)).max().unwrap_or(0)
    }

    pub async fn answer(&self, world: &World, post: Post) -> Result<Answer, String> {
        let Post { target, headers, body } = post;
        let data = serde_json::from_str::<Value>(&body).unwrap()["data"].take();
        self.react(world, target, headers, data).await.into_answer()
    }

    /// As a handler in process, which throws where a webhook would not answer 2xx.
    pub async fn handle(
        &self,
        world: &World,
        runner: &Instance,
        turn: &str,
    ) -> Result<Handled, Failure> {
        let turn = serde_json::from_str(turn).unwrap();
        let reaction = self.react(world, Target::Url(String::new()), Vec::new(), turn).await;
        if reaction.crashes {
            runner.process.doom(0);
            world.sleep(1).await;
        }
        let (body, is_permanent) = (reaction.fields(), reaction.is_permanent());
        if !reaction.is_success() {
            return Err(Failure { permanent: is_permanent, ..Failure::new("broken") });
        }
        let statement = |sql: &str| Rc::new(UserSql(sql.into())) as _;
        Ok(Handled {
            reply: body.get("reply").map(|it| serde_json::from_str(&it.to_string()).unwrap()),
            statements: reaction.statements.into_iter().map(statement).collect(),
            emitted: Vec::new(),
        })
    }

    pub async fn react(
        &self,
        world: &World,
        target: Target,
        headers: Vec<(&'static str, String)>,
        data: Value,
    ) -> Reaction {
        world.trace(format_args!("call to {target:?}: {:.300}", data.to_string()));
        let rule = self.rule.borrow().clone().unwrap();
        let reaction = rule(&data);
        let index = self.calls.borrow().len();
        let call =
            Call { target, headers, data, began: world.now(), ended: None, is_answered: false };
        self.calls.borrow_mut().push(call);
        let _open = Open(self, world, index);
        world.sleep(reaction.after).await;
        self.calls.borrow_mut()[index].is_answered = true;
        reaction
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.calls.borrow_mut()[self.2].ended = Some(self.1.now());
    }
}

impl Call {
    pub fn is_aborted(&self) -> bool {
        self.ended.is_some() && !self.is_answered
    }
}

impl Reaction {
    pub fn ok() -> Self {
        Self::json(json!({}))
    }

    pub fn json(body: Value) -> Self {
        Self::text(&body.to_string())
    }

    pub fn text(body: &str) -> Self {
        Self {
            after: 10,
            status: Some(200),
            retry_after: None,
            body: body.into(),
            is_cut_off: false,
            statements: Vec::new(),
            crashes: false,
        }
    }

    pub fn status(status: u16) -> Self {
        Self::text("").with_status(status)
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn unreachable() -> Self {
        Self { status: None, ..Self::ok() }
    }

    pub fn hang() -> Self {
        Self::ok().after(i64::from(i32::MAX))
    }

    pub fn after(self, millis: i64) -> Self {
        Self { after: millis, ..self }
    }

    pub fn retry_after(self, header: &str) -> Self {
        Self { retry_after: Some(header.into()), ..self }
    }

    /// The connection breaks before the end of the body.
    pub fn cut_off(self) -> Self {
        Self { is_cut_off: true, ..self }
    }

    pub fn permanent_failure() -> Self {
        Self { status: Some(500), ..Self::json(json!({ "permanent": true })) }
    }

    pub fn with_statements(self, statements: &[&'static str]) -> Self {
        Self { statements: statements.to_vec(), ..self }
    }

    /// Takes the runner down, with every call in it.
    pub fn crash() -> Self {
        Self { crashes: true, ..Self::ok() }
    }

    pub fn is_success(&self) -> bool {
        self.status == Some(200)
    }

    pub fn is_permanent(&self) -> bool {
        self.fields()["permanent"] == true
    }

    pub fn fields(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn into_answer(self) -> Result<Answer, String> {
        let status = self.status.ok_or("Connection refused.")?;
        let mut content = content(self.body);
        if self.is_cut_off {
            let broken = stream::iter([Err("Network connection lost.".into())]);
            content = Content { length: None, chunks: content.chunks.chain(broken).boxed_local() };
        }
        Ok(Answer { status, retry_after: self.retry_after, content })
    }
}

/// A handler that fails each turn that has this seq.
pub fn failing_on(poison: Seq) -> impl Fn(&Value) -> Reaction {
    move |turn| Reaction::status(if seqs(turn).contains(&poison) { 500 } else { 200 })
}

pub fn seqs(turn: &Value) -> Vec<Seq> {
    list(&turn["messages"]).iter().map(|message| number(&message["seq"])).collect()
}

type Rule = dyn Fn(&Value) -> Reaction;
