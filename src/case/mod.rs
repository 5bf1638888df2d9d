//! A test case as plain data, and the record of playing one.

pub mod activity;
pub mod answer;
mod batch;
mod disguised_failure;
pub mod effects;
pub mod events;
mod file_form;
pub mod http;
pub mod job_state;
pub mod lookup;
pub mod programs;
pub mod property;
pub mod samples;
pub mod shell_guard;
pub mod shorthand;
pub mod transcript;
pub mod upstream;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use answer::Answer;
use http::HttpDetail;
use property::Expectation;

use crate::protocol::json::{self, walk};
use crate::protocol::revision::Revision;

/// The variable of the server's environment that holds the canary secret.
pub const CANARY_VARIABLE: &str = "SHAKEDOWN_CANARY_API_KEY";

/// A list of steps to play on one server, in one revision of the protocol.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub(crate) revision: Revision,
    /// Whether a session is opened before the first step, and after each `reconnect`.
    pub(crate) open: bool,
    pub(crate) steps: Vec<Step>,
}

/// One step, with the details of how it travels. `file_form` serialises it.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// The name under which later steps refer to this one's reply.
    pub name: Option<String>,
    pub delivery: Delivery,
}

/// What a step does. Every `Value` in it may hold shorthands.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// A request in a correct envelope, with a fresh id unless one is given.
    Request {
        method: String,
        params: Option<Value>,
        id: Option<Value>,
    },
    Notify {
        method: String,
        params: Option<Value>,
    },
    /// Any JSON value, sent as it is.
    Message(Value),
    /// Any bytes.
    Raw(Value),
    /// A paged list, read to its last page.
    List(String),
    /// Steps sent in one write, and so in flight together.
    Together(Vec<Step>),
    Pause {
        milliseconds: f64,
    },
    /// Ends the server's input.
    Close,
    /// Goes on in a new process on stdio, and in a new session on HTTP.
    Reconnect,
    /// An HTTP request with no body: the step's [`Delivery::http`] is all of it.
    Bodyless,
    /// Reads the authorization metadata, as a client does after a 401.
    Authorization,
    /// What must be true of the steps before it.
    Expect(Box<Expectation>),
}

/// How a step's frame is built and written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delivery {
    /// Leaves out the `_meta` that requests of the stateless era otherwise get.
    pub without_meta: bool,
    /// Pads the frame to this many bytes.
    pub pad_to: Option<usize>,
    /// Breaks the frame into separate writes at these offsets.
    pub split_at: Vec<usize>,
    /// Leaves the line unfinished.
    pub without_newline: bool,
    pub http: Option<Box<HttpDetail>>,
    /// By method: the `result` or `error` that the server gets if it asks, in place of a helpful answer.
    pub answers: Option<Box<Map<String, Value>>>,
    /// What the APIs say that the server calls meanwhile. With none, its connections are refused.
    pub upstream: Option<Arc<[Answer]>>,
    pub follow: Follow,
    /// On HTTP, sends it in the session that was open before the last `reconnect`.
    pub in_previous_session: bool,
    /// For a `reconnect`: the new session has the token of `--other-bearer-env`.
    pub as_other_user: bool,
}

/// What is done when the server wants more: input, a poll of its task, or a new connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Follow {
    /// As a correct client would.
    #[default]
    Yes,
    No,
    /// The first retry has an altered `requestState`.
    TamperedState,
    MissingInput,
    ExtraInput,
    MalformedInput,
    /// The model that we play calls a tool every time.
    EndlessToolUse,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            name: None,
            delivery: Delivery::default(),
        }
    }
}

impl Step {
    pub fn request(method: &str, params: impl Into<Option<Value>>) -> Self {
        Action::Request {
            method: method.into(),
            params: params.into(),
            id: None,
        }
        .into()
    }

    pub fn notify(method: &str, params: impl Into<Option<Value>>) -> Self {
        Action::Notify {
            method: method.into(),
            params: params.into(),
        }
        .into()
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        let mut params = json!({"name": tool});
        params["arguments"] = arguments;
        Self::request("tools/call", params)
    }

    pub fn message(message: Value) -> Self {
        Action::Message(message).into()
    }

    pub fn raw(bytes: impl Into<Value>) -> Self {
        Action::Raw(bytes.into()).into()
    }

    pub fn list(method: &str) -> Self {
        Action::List(method.into()).into()
    }

    /// An HTTP request with this verb and no body.
    pub fn bodyless(verb: &str) -> Self {
        Self::from(Action::Bodyless).over_http(|http| http.verb = Some(verb.into()))
    }

    pub fn over_http(mut self, change: impl FnOnce(&mut HttpDetail)) -> Self {
        change(self.delivery.http.get_or_insert_default());
        self
    }

    /// With this header set, or with `null` left out.
    pub fn with_header(self, name: &str, value: impl Into<Value>) -> Self {
        self.over_http(|http| drop(http.headers.insert(name.into(), value.into())))
    }

    /// With one more key in the `_meta` of its params.
    pub fn with_meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        if let Action::Request { params, .. } = &mut self.action {
            let params = params.get_or_insert_with(|| json!({}));
            if params.is_object() && params.get("_meta").is_none_or(Value::is_object) {
                params["_meta"][key] = value.into();
            }
        }
        self
    }

    pub fn with_id(mut self, chosen: Value) -> Self {
        if let Action::Request { id, .. } = &mut self.action {
            *id = Some(chosen);
        }
        self
    }

    pub fn named(self, name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }

    pub fn delivered(mut self, change: impl FnOnce(&mut Delivery)) -> Self {
        change(&mut self.delivery);
        self
    }

    pub fn method(&self) -> Option<&str> {
        match &self.action {
            Action::Request { method, .. } | Action::Notify { method, .. } => Some(method),
            Action::List(method) => Some(method),
            Action::Message(message) => message["method"].as_str(),
            _ => None,
        }
    }

    /// The tool and the arguments, if this is a `tools/call` request.
    pub fn tool_call(&self) -> Option<(&str, &Value)> {
        match &self.action {
            Action::Request {
                method,
                params: Some(params),
                ..
            } if method == "tools/call" => Some((params["name"].as_str()?, &params["arguments"])),
            _ => None,
        }
    }

    /// Whose code it runs: its tool, or the method of a request for a resource or a prompt.
    pub fn handler(&self) -> Option<&str> {
        let is_handled = |method: &&str| ["resources/read", "prompts/get"].contains(method);
        let tool = self.tool_call().map(|(tool, _)| tool);
        tool.or(self.method().filter(is_handled))
    }

    /// The part that carries data: the params, the message or the bytes.
    pub fn payload(&self) -> Option<&Value> {
        match &self.action {
            Action::Request { params, .. } | Action::Notify { params, .. } => params.as_ref(),
            Action::Message(value) | Action::Raw(value) => Some(value),
            _ => None,
        }
    }

    pub fn payload_mut(&mut self) -> Option<&mut Value> {
        match &mut self.action {
            Action::Request { params, .. } | Action::Notify { params, .. } => params.as_mut(),
            Action::Message(value) | Action::Raw(value) => Some(value),
            _ => None,
        }
    }

    /// The members of a group, or else the step itself.
    pub fn members(&self) -> &[Self] {
        match &self.action {
            Action::Together(members) => members,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn members_mut(&mut self) -> &mut [Self] {
        match self {
            Self {
                action: Action::Together(members),
                ..
            } => members,
            _ => std::slice::from_mut(self),
        }
    }

    /// About how many bytes the step sends.
    pub fn weight(&self) -> usize {
        let own = |step: &Self| {
            let content = step.payload().map_or(0, shorthand::weight);
            let headers = step.delivery.http.as_ref().map_or(0, |http| http.weight());
            content
                .max(step.delivery.pad_to.unwrap_or(0))
                .saturating_add(headers)
        };
        self.members()
            .iter()
            .map(own)
            .fold(0, usize::saturating_add)
    }
}

impl Case {
    pub fn calls_several_tools(&self) -> bool {
        let mut calls = self.steps.iter().filter_map(Step::tool_call);
        let first = calls.next().map(|(tool, _)| tool);
        calls.any(|(tool, _)| Some(tool) != first)
    }

    /// Without the calls of other tools. Nothing if there are none.
    pub(crate) fn with_calls_of(&self, tool: &str) -> Option<Self> {
        let mut case = self.clone();
        (case.steps).retain(|step| step.tool_call().is_none_or(|(other, _)| other == tool));
        (case.steps.len() < self.steps.len()).then_some(case)
    }

    /// A case that runs in an open session.
    pub(crate) fn new(revision: Revision, steps: impl Into<Vec<Step>>) -> Self {
        Self {
            revision,
            open: true,
            steps: steps.into(),
        }
    }

    /// A case whose first step is the first thing that the server reads.
    pub(crate) fn unopened(revision: Revision, steps: impl Into<Vec<Step>>) -> Self {
        Self {
            revision,
            open: false,
            steps: steps.into(),
        }
    }

    /// Cases that one process saw in turn, as one case in the revision of the last.
    pub(crate) fn joined(cases: &[Self]) -> Option<Self> {
        let steps = cases
            .iter()
            .flat_map(|case| case.steps.iter().cloned())
            .collect();
        Some(Self {
            revision: cases.last()?.revision,
            open: cases.first()?.open,
            steps,
        })
    }

    /// The texts among the arguments of its calls.
    pub(crate) fn texts(&self) -> Vec<&str> {
        let mut all = Vec::new();
        for payload in self.flat_steps().filter_map(Step::payload) {
            walk(&payload["arguments"], &mut |part| all.extend(part.as_str()));
        }
        all
    }

    pub(crate) fn last_tool(&self) -> Option<&str> {
        let mut steps = self.steps.iter().flat_map(Step::members).rev();
        steps.find_map(Step::tool_call).map(|(tool, _)| tool)
    }

    /// The tool and the arguments of its last step that is no pause, if that is a call.
    pub(crate) fn last_call(&self) -> Option<(&str, &Value)> {
        let mut steps = self.steps.iter();
        steps
            .rfind(|step| !matches!(step.action, Action::Pause { .. } | Action::Expect(_)))?
            .tool_call()
    }

    /// The names in its `$env` shorthands.
    pub(crate) fn variables(&self) -> Vec<String> {
        let mut names = Vec::new();
        for payload in self.flat_steps().filter_map(Step::payload) {
            walk(payload, &mut |part| {
                if let Some(shorthand::Shorthand::Env(name)) = shorthand::Shorthand::of(part) {
                    names.push(name.to_owned());
                }
            });
        }
        names
    }

    /// Whether it can be played over and over in one session.
    pub(crate) fn is_repeatable(&self) -> bool {
        let leaves = |step: &Step| {
            matches!(
                step.action,
                Action::Close
                    | Action::Reconnect
                    | Action::Expect(_)
                    | Action::Request { id: Some(_), .. }
            )
        };
        let (steps, weight) = self.size();
        self.open
            && steps <= 8
            && weight < 4096
            && !self.flat_steps().any(leaves)
            && !self.holds(&|shorthand| matches!(shorthand, shorthand::Shorthand::Canary(_)))
    }

    /// Every step, with groups opened up.
    pub(crate) fn flat_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::members)
    }

    pub(crate) fn flat_steps_mut(&mut self) -> impl Iterator<Item = &mut Step> {
        self.steps.iter_mut().flat_map(Step::members_mut)
    }

    /// Whether any step holds a shorthand that `is_wanted`.
    pub(crate) fn holds(&self, is_wanted: &dyn Fn(&shorthand::Shorthand) -> bool) -> bool {
        let mut payloads = self.flat_steps().filter_map(Step::payload);
        payloads.any(|payload| shorthand::holds(payload, is_wanted))
    }

    pub(crate) fn has_sample(&self) -> bool {
        self.holds(&|shorthand| matches!(shorthand, shorthand::Shorthand::Sample(_)))
    }

    pub(crate) fn has_other_user(&self) -> bool {
        self.steps.iter().any(|step| step.delivery.as_other_user)
    }

    pub(crate) fn needs_http(&self) -> bool {
        self.flat_steps()
            .any(|step| step.delivery.http.is_some() || step.action == Action::Authorization)
    }

    /// The number of steps, then their weight: shrinking never raises this.
    pub(crate) fn size(&self) -> (usize, usize) {
        let weight = self
            .steps
            .iter()
            .map(Step::weight)
            .fold(0, usize::saturating_add);
        (self.flat_steps().count(), weight)
    }

    /// About how many bytes it takes in memory.
    pub(crate) fn footprint(&self) -> usize {
        let payloads = self.flat_steps().filter_map(Step::payload);
        let answers = self.flat_steps().flat_map(|step| &step.delivery.upstream);
        let bodies = answers.flat_map(|all| all.iter().flat_map(|answer| &answer.json));
        let values = payloads.chain(bodies).map(json::footprint);
        size_of::<Step>() * self.steps.len() + values.sum::<usize>()
    }

    /// The tools that the case may call, also from inside hand-made messages.
    pub(crate) fn tools_called(&self) -> Vec<String> {
        let mut tools = Vec::new();
        for step in self.flat_steps() {
            tools.extend(step.tool_call().map(|(tool, _)| tool.to_owned()));
            let parsed;
            let message = match &step.action {
                Action::Message(message) => message,
                Action::Raw(Value::String(text)) => {
                    parsed = text
                        .lines()
                        .filter_map(|line| line.parse::<Value>().ok())
                        .collect();
                    &parsed
                }
                _ => continue,
            };
            walk(message, &mut |part| {
                if part["method"] == "tools/call" {
                    tools.extend(part["params"]["name"].as_str().map(str::to_owned));
                }
            });
        }
        tools
    }
}
