//! One entry of the table.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tidings_engine::{
    Result, SourceSpec,
    access::{Can, Scope},
    inbox::{Inbox, Operator},
};

use crate::{
    arguments,
    door::{Door, Home},
    outcome::{Outcome, Reply},
    schema::{self, Object},
};

pub struct Op {
    pub name: &'static str,
    /// For a tool, agents pay for every word of it.
    pub summary: &'static str,
    pub audience: Audience,
    pub needs: Needs,
    /// The schema of its arguments.
    pub input: Object,
    pub output: fn() -> Object,
    /// A tool has `/api/tools/NAME` besides.
    pub routes: Vec<Route>,
    /// A tool has `tidings tool NAME` besides.
    pub commands: Vec<Command>,
    /// Whether the pages may post it.
    pub is_form: bool,
    /// Whether it is finished even if its caller stops waiting, since half of it would be of no use.
    pub goes_on_alone: bool,

    /// Whether it ends in good order when its inbox is stopped.
    pub heeds_a_stop: bool,
    /// Whether it overrules or sees past what holds agents back, and so is refused to a job.
    pub takes_a_person: bool,
    /// Whether it only says what it would do, unless its argument `yes` is true.
    pub asks_first: bool,
    pub secrets: Secrets,
    /// Whether, within a job, its `consumer` is that job's unless another is named.
    pub acts_as_consumer: bool,
    /// A tool is listed only if a source that the caller sees is like this.
    for_sources: Option<fn(&SourceSpec) -> bool>,
    /// Tells the calls that need only `read`, of a tool that otherwise edits.
    only_reads: Option<fn(&Object) -> bool>,
    run: Run,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// It is a tool.
    Agent(Effect),
    /// It is for the owner, and for the owner's programs.
    Operator,
}

/// What a tool does, from which its annotations and the permission that it needs follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Moves a position, so that calling again gives something else.
    Consumes,
    /// Changes something, but only the first time.
    Settles,
    /// Changes documents. Every such change can be undone.
    Edits,
    /// Acts on sources, which may dial out.
    Controls,
    /// Runs commands, whose changes cannot be undone.
    Runs,
    /// Does something in the owner's name, outside Tidings.
    Acts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Can(Can),
    Operator,
}

/// What an operation needs of the variables in the config, which a job is not given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Unneeded,
    /// Within a job, the sources that lack theirs are switched off.
    IfGiven,
    Needed,
}

/// Its arguments come from its path, its query and its body together. A `{source}` in the path names
/// exactly one.
pub struct Route {
    pub method: Method,
    pub path: &'static str,
    /// The argument that the whole body is, unparsed, and the most bytes for that.
    pub body: Option<(&'static str, usize)>,
    pub answer: Answer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Delete,
}

/// What a route answers with.
pub enum Answer {
    Json,
    /// The JSON in another shape, which has this schema.
    Reshaped(fn(Value) -> Value, fn() -> Object),
    /// The text, of this media type.
    Text(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    /// Made from a usage such as `dead-letters retry [seq]`. The other arguments are its flags.
    Made(&'static str),
    /// The name of one that reads files, and so binds the arguments by itself.
    Own(&'static str),
}

/// The arguments of an operation that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

type Call<On> = Box<dyn Fn(On, Object) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

/// What an operation is handed is all that it can reach.
enum Run {
    Scoped(Call<Inbox>),
    Operator(Call<Operator>),
    Home(Call<Arc<dyn Home>>),
}

/// A function from what it acts on and its arguments to its result.
pub(crate) trait Handler<On, A>: Send + Sync + 'static {
    type Out: Outcome + Serialize + JsonSchema;

    fn call(
        &self,
        on: On,
        arguments: A,
    ) -> impl Future<Output = Result<Self::Out>> + Send + 'static;
}

impl<On, A, Out, F, Call> Handler<On, A> for Call
where
    Call: Fn(On, A) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Out>> + Send + 'static,
    Out: Outcome + Serialize + JsonSchema,
{
    type Out = Out;

    fn call(&self, on: On, arguments: A) -> impl Future<Output = Result<Out>> + Send + 'static {
        self(on, arguments)
    }
}

/// Making an entry.
impl Op {
    pub(crate) fn tool<A: Arguments>(
        name: &'static str,
        effect: Effect,
        summary: &'static str,
        handler: impl Handler<Inbox, A>,
    ) -> Self {
        let can = match effect {
            Effect::Reads | Effect::Consumes | Effect::Settles => Can::Read,
            Effect::Edits => Can::Edit,
            Effect::Controls => Can::Control,
            Effect::Runs => Can::Shell,
            Effect::Acts => Can::Act,
        };
        Self { audience: Audience::Agent(effect), ..Self::scoped(name, can, summary, handler) }
    }

    /// One that is open to any token that `can`, within that token's scope.
    pub(crate) fn scoped<A: Arguments>(
        name: &'static str,
        can: Can,
        summary: &'static str,
        handler: impl Handler<Inbox, A>,
    ) -> Self {
        Self {
            needs: Needs::Can(can),
            ..Self::new(name, summary, handler, |inbox| inbox.zone().clone(), Run::Scoped)
        }
    }

    pub(crate) fn operators<A: Arguments>(
        name: &'static str,
        summary: &'static str,
        handler: impl Handler<Operator, A>,
    ) -> Self {
        Self::new(name, summary, handler, |operator| operator.zone().clone(), Run::Operator)
    }

    /// One of the operator's that needs no store.
    pub(crate) fn of_home<A: Arguments>(
        name: &'static str,
        summary: &'static str,
        handler: impl Handler<Arc<dyn Home>, A>,
    ) -> Self {
        Self::new(name, summary, handler, |_| TimeZone::UTC, Run::Home)
    }

    fn new<On: 'static, A: Arguments, H: Handler<On, A>>(
        name: &'static str,
        summary: &'static str,
        handler: H,
        zone_of: fn(&On) -> TimeZone,
        run: fn(Call<On>) -> Run,
    ) -> Self {
        let call = move |on: On, given| {
            let zone = zone_of(&on);
            match arguments::read(name, given) {
                Ok(arguments) => handler
                    .call(on, arguments)
                    .map(move |outcome| Ok(Reply::new(outcome?, &zone)))
                    .boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            }
        };
        Self {
            name,
            summary,
            audience: Audience::Operator,
            needs: Needs::Operator,
            input: schema::of_input::<A>(),
            output: schema::of_output::<H::Out>,
            routes: Vec::new(),
            commands: Vec::new(),
            is_form: false,
            goes_on_alone: false,

            heeds_a_stop: false,
            takes_a_person: false,
            asks_first: false,
            secrets: Secrets::IfGiven,
            acts_as_consumer: false,
            for_sources: None,
            only_reads: None,
            run: run(Box::new(call)),
        }
    }

    pub(crate) fn route(self, method: Method, path: &'static str) -> Self {
        self.special_route(Route { method, path, body: None, answer: Answer::Json })
    }

    pub(crate) fn special_route(mut self, route: Route) -> Self {
        self.routes.push(route);
        self
    }

    pub(crate) fn command(mut self, usage: &'static str) -> Self {
        self.commands.push(Command::Made(usage));
        self
    }

    pub(crate) fn own_command(mut self, name: &'static str) -> Self {
        self.commands.push(Command::Own(name));
        self
    }

    pub(crate) fn form(self) -> Self {
        Self { is_form: true, ..self }
    }

    pub(crate) fn going_on_alone(self) -> Self {
        Self { goes_on_alone: true, ..self }
    }

    pub(crate) fn heeding_a_stop(self) -> Self {
        Self { heeds_a_stop: true, ..self }
    }

    pub(crate) fn by_a_person(self) -> Self {
        Self { takes_a_person: true, ..self }
    }

    pub(crate) fn asking_first(self) -> Self {
        Self { asks_first: true, ..self }
    }

    pub(crate) fn secrets(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    pub(crate) fn for_a_consumer(self) -> Self {
        Self { acts_as_consumer: true, ..self }
    }

    pub(crate) fn offered_for(self, suits: fn(&SourceSpec) -> bool) -> Self {
        Self { for_sources: Some(suits), ..self }
    }

    #[cfg(feature = "documents")]
    pub(crate) fn only_reading_when(self, only_reads: fn(&Object) -> bool) -> Self {
        Self { only_reads: Some(only_reads), ..self }
    }

    pub(crate) fn requiring(mut self, argument: &str) -> Self {
        self.input.insert("required".into(), json!([argument]));
        self
    }

    pub(crate) fn without(mut self, argument: &str) -> Self {
        if let Some(Value::Object(properties)) = self.input.get_mut("properties") {
            properties.shift_remove(argument);
        }
        self
    }
}

pub(crate) trait Arguments: DeserializeOwned + JsonSchema + 'static {}

impl<T: DeserializeOwned + JsonSchema + 'static> Arguments for T {}

/// Using one.
impl Op {
    /// `None` unless it is a tool.
    pub fn effect(&self) -> Option<Effect> {
        match self.audience {
            Audience::Agent(effect) => Some(effect),
            Audience::Operator => None,
        }
    }

    /// Each argument's name and schema.
    pub fn arguments(&self) -> impl Iterator<Item = (&String, &Value)> {
        arguments::properties(&self.input)
    }

    pub fn requires(&self, argument: &str) -> bool {
        arguments::required(&self.input).any(|name| name == argument)
    }

    /// Joins arguments that came as text with those that came as JSON.
    pub fn bind(&self, texts: Vec<(String, String)>, json: Object) -> Result<Object> {
        let mut bound = arguments::from_texts(self.name, &self.input, texts)?;
        for (name, value) in json {
            if bound.insert(name.clone(), value).is_some() {
                return Err(arguments::twice(self.name, &name));
            }
        }
        Ok(bound)
    }

    /// Fails if the caller may make no call of it. A door asks before it reads a body.
    pub fn admit(&self, scope: &Scope) -> Result<()> {
        self.permit(scope, self.only_reads.is_some())
    }

    pub async fn call(&self, door: &dyn Door, given: Object) -> Result<Reply> {
        self.permit(door.scope(), self.only_reads.is_some_and(|only_reads| only_reads(&given)))?;
        let arguments =
            arguments::check(self.name, &self.input, given, self.takes_empty_for_absent())?;
        match &self.run {
            Run::Scoped(call) => call(door.inbox().await?, arguments).await,
            Run::Operator(call) => call(door.inbox().await?.operator()?, arguments).await,
            Run::Home(call) => call(door.home()?, arguments).await,
        }
    }

    /// Whether a call with these arguments edits, runs and controls nothing.
    pub fn needs_only_read(&self, given: &Object) -> bool {
        self.needs == Needs::Can(Can::Read)
            || self.only_reads.is_some_and(|only_reads| only_reads(given))
    }

    /// Models and Nerve's clients send "" for what they leave out. Where the operator changes something
    /// it is more likely an unset variable, which must not come to mean every source.
    fn takes_empty_for_absent(&self) -> bool {
        self.effect().is_some() || self.routes.iter().all(|route| route.method == Method::Get)
    }

    pub(crate) fn has_work(&self, inbox: &Inbox) -> bool {
        self.for_sources.is_none_or(|suits| inbox.visible().any(suits))
    }

    fn permit(&self, scope: &Scope, only_reads: bool) -> Result<()> {
        match self.needs {
            _ if only_reads && scope.can(Can::Read) => Ok(()),
            Needs::Can(what) => scope.require(what),
            Needs::Operator => scope.require_operator(),
        }
    }
}
