//! What an exported program sends, and what it takes for the fault.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::Inexpressible;
use super::frames::{self, Frame};
use super::variables::Variables;
use super::web::{HttpAccess, RULES_OF_STATUS};
use super::wrong::{AnsweredRequest, Wrong};
use crate::case::{Action, CANARY_VARIABLE, Step};
use crate::corpus::{Recorded, Reproducer};
use crate::finding::Cause;
use crate::protocol::offer::opening_params;
use crate::protocol::revision::{Revision, initialize_params};
use crate::protocol::rules::{self, Kind};
use crate::secrets::spellings_of_secret;
use crate::session::Timing;

/// Ids run as in a replay, so that a transcript and a plan can be read side by side.
const OPENING_ID: u64 = 101;
const CANARY_CORE: &str = "q7x2m9k4w1z8r5t3v6n0p2j7";
/// One word of a text, as `$reply` with `after` takes it.
const WORD: &str = r#"[^\s"'`,;()\[\]{}<>=#|*]*[^\s"'`,;()\[\]{}<>=#|*.:!?]"#;
/// The members of a step, as a reproducer spells them, that the runners can carry out.
const SUPPORTED: &str = "call request notify message raw list together pause_ms close reconnect \
                         arguments params id as meta pad_to split_at newline http";

/// How the ids of rules begin that are about streams, credentials or effects, and not about a reply.
const BEYOND_ONE_REPLY: &[&str] = &["http-", "sse-", "auth-"];

/// The server as the exported program starts it.
pub struct ExportedServer {
    pub command: Vec<String>,
    pub variables: Variables,
    pub timing: Timing,
    pub web: Option<HttpAccess>,
}

/// What shows the fault. A server that ends or stops answering fails each of them too.
pub enum FaultCheck {
    Alive,
    Answered,
    NeverSent(Vec<String>),
    OnlyMessages,
    Exits,
    /// The server sends these messages again.
    Repeats(Wrong),
}

impl FaultCheck {
    /// Nothing if it takes the server's wrong reply, which only the server can give.
    pub fn of(recorded: &Recorded) -> Result<Option<Self>, Inexpressible> {
        let is = |wanted: &[&rules::Rule]| wanted.iter().any(|rule| recorded.symptom.is_of(rule));
        let place = recorded.symptom.site().map(|site| site.place());
        Ok(Some(match place {
            _ if is(&[&rules::SERVER_EXITS, &rules::SERVER_STOPS_ANSWERING]) => Self::Alive,
            _ if is(&[
                &rules::RPC_REQUEST_ANSWERED,
                &rules::RPC_ID_ECHO,
                &rules::RPC_BATCH_RECEIVED,
            ]) =>
            {
                Self::Answered
            }
            _ if is(&[&rules::STDIO_STDOUT_CLEAN, &rules::WIRE_UTF8]) => Self::OnlyMessages,
            _ if is(&[&rules::STDIO_EXIT_ON_EOF]) => Self::Exits,
            // A secret of the user's has its name as the cause, and its value cannot go into a test.
            _ if is(&[&rules::SECRET_LEAKED]) && recorded.symptom.cause == Cause::default() => {
                Self::NeverSent(spellings_of_secret(CANARY_CORE))
            }
            Some(place) if is(&[&rules::STACK_TRACE_LEAKED]) => Self::NeverSent(vec![place.into()]),
            _ if RULES_OF_STATUS
                .split_whitespace()
                .any(|id| id == recorded.symptom.check) =>
            {
                return Ok(None);
            }
            _ if matches!(recorded.kind, Kind::Protocol | Kind::Contract)
                && !BEYOND_ONE_REPLY
                    .iter()
                    .any(|start| recorded.symptom.check.starts_with(start)) =>
            {
                return Ok(None);
            }
            _ => {
                let reason = format!(
                    "it takes Shakedown's own oracle to see {}",
                    recorded.symptom.check
                );
                return Err(Inexpressible(reason));
            }
        }))
    }
}

/// The members of the plan's JSON, in the order in which a reader wants them.
pub struct ExportPlan(pub(super) Map<String, Value>);

struct PlanWriter<'a> {
    web: Option<&'a HttpAccess>,
    is_open: bool,
    revision: Revision,
    last_id: u64,
    names: HashMap<String, Value>,
    is_mid_line: bool,
}

impl ExportPlan {
    pub fn new(
        reproducer: &Reproducer,
        recorded: &Recorded,
        check: &FaultCheck,
        server: &ExportedServer,
    ) -> Result<Self, Inexpressible> {
        let case = &reproducer.case;
        ensure_supported(reproducer)?;
        if case.needs_http() && server.web.is_none() {
            return Err(Inexpressible(
                "it is about HTTP, and there is no --url".into(),
            ));
        }
        let mut writer = PlanWriter {
            web: server.web.as_ref(),
            is_open: false,
            revision: case.revision,
            last_id: OPENING_ID - 1,
            names: HashMap::new(),
            is_mid_line: false,
        };
        let mut steps = if case.open {
            writer.opening()?
        } else {
            Vec::new()
        };
        let mut places = Vec::new();
        for step in &case.steps {
            places.push(steps.len());
            steps.extend(writer.staggered(step)?);
            writer.is_open = step.action != Action::Reconnect
                && (writer.is_open || step.method() == Some("initialize"));
            if step.action == Action::Reconnect && case.open {
                steps.extend(writer.opening()?);
            }
        }
        let last_asking = steps.iter_mut().rfind(|step| step.get("await").is_some());
        if let (FaultCheck::Answered, Some(step)) = (check, last_asking) {
            step["owed"] = true.into();
        }
        if writer.is_mid_line && steps.iter().all(|step| step.get("close").is_none()) {
            steps.push(json!({"bytes": ["\n"]}));
        }
        let probes = [writer.probes(case.open)?, writer.probes(true)?];
        if recorded.symptom.cause == Cause::NoNewSession {
            steps.push(writer.step(&Action::Reconnect.into())?);
            steps.extend(writer.opening()?);
        }
        let timing = server.timing;
        let mut plan = json!({
            "finding": recorded.id,
            "title": recorded.title,
            "command": server.command,
            "environment": server.variables.written,
            "needs": server.variables.needed,
            "steps": steps,
        });
        if let Some(web) = &server.web {
            (plan["url"], plan["headers"]) = (web.url.clone().into(), web.common_headers().into());
        }
        match check {
            FaultCheck::Alive | FaultCheck::Answered => {}
            FaultCheck::NeverSent(texts) => plan["never_sent"] = texts.clone().into(),
            FaultCheck::OnlyMessages => plan["only_messages"] = true.into(),
            FaultCheck::Exits => plan["exits"] = true.into(),
            FaultCheck::Repeats(wrong) => {
                let id_of = |origin: AnsweredRequest| match origin {
                    AnsweredRequest::Opening => Some(OPENING_ID.into()),
                    AnsweredRequest::Fence => Some(probes[0][0]["await"][0].clone()),
                    AnsweredRequest::Step(index) => only_id(steps.get(*places.get(index)?)?),
                };
                let mut patterns = wrong.patterns(&id_of);
                if let Some((index, status, kind)) = &wrong.response {
                    let marked = places
                        .get(*index)
                        .and_then(|place| plan["steps"].get_mut(place));
                    marked
                        .into_iter()
                        .for_each(|step| step["watched"] = true.into());
                    patterns.push(json!({"like": {"status": status, "type": kind}, "times": 1}));
                }
                plan["wrong"] = patterns.into();
                plan["methods"] = wrong.methods.iter().cloned().collect();
            }
        }
        if recorded.symptom.check == rules::SECRET_LEAKED.id {
            plan["environment"][CANARY_VARIABLE] = format!("canary-{CANARY_CORE}").into();
        }
        if plan["steps"].to_string().contains(r#""after":"#) {
            plan["word"] = WORD.into();
        }
        plan["tries"] = recorded.reproduced.tries_needed().into();
        plan["timeout"] = (timing.reply + timing.patience).as_secs_f64().into();
        plan["start_timeout"] = timing.start.as_secs_f64().into();
        plan["probes"] = json!(probes);
        Ok(Self(std::mem::take(
            plan.as_object_mut().unwrap_or(&mut Map::new()),
        )))
    }
}

fn only_id(step: &Value) -> Option<Value> {
    match step["await"].as_array()?.as_slice() {
        [only] if step.get("pages").is_none() => Some(only.clone()),
        _ => None,
    }
}

fn ensure_supported(reproducer: &Reproducer) -> Result<(), Inexpressible> {
    if reproducer.case.has_answers() {
        return Err(Inexpressible(
            "it has an API's answers, which take Shakedown's stand-in".into(),
        ));
    }
    for (step, number) in reproducer.case.steps.iter().zip(1..) {
        for form in step
            .members()
            .iter()
            .chain([step])
            .filter_map(|one| serde_json::to_value(one).ok())
        {
            let mut members = form.as_object().into_iter().flat_map(Map::keys);
            if let Some(member) =
                members.find(|member| !SUPPORTED.split_whitespace().any(|known| known == *member))
            {
                return Err(Inexpressible(format!(
                    "step {number} has `{member}`, which takes Shakedown's own client"
                )));
            }
        }
    }
    Ok(())
}

impl PlanWriter<'_> {
    fn opening(&mut self) -> Result<Vec<Value>, Inexpressible> {
        self.is_open = false;
        let mut first = if self.revision.is_stateless() {
            self.step(&Step::request("server/discover", None))?
        } else {
            self.step(&Step::request("initialize", opening_params(self.revision)))?
        };
        first["owed"] = true.into();
        let mut steps = vec![first];
        self.is_open = true;
        if !self.revision.is_stateless() {
            steps.push(self.step(&Step::notify("notifications/initialized", None))?);
            if self.web.is_some() {
                steps.push(self.step(&Step::bodyless("GET"))?);
            }
        }
        Ok(steps)
    }

    fn initialize(&self) -> Step {
        Step::request("initialize", initialize_params(self.revision.date()))
    }

    /// Two requests, of which a live server answers one. Before the handshake it may ignore anything else.
    fn probes(&mut self, is_open: bool) -> Result<[Value; 2], Inexpressible> {
        let cheapest = Step::request(self.revision.cheapest_method(), None);
        let first = if is_open || self.revision.is_stateless() {
            cheapest.clone()
        } else {
            self.initialize()
        };
        Ok([self.step(&first)?, self.step(&cheapest)?])
    }

    /// A group with pauses or an end of input in it becomes several entries, of which only the last waits.
    fn staggered(&mut self, step: &Step) -> Result<Vec<Value>, Inexpressible> {
        let is_break = |one: &Step| matches!(one.action, Action::Pause { .. } | Action::Close);
        if step.members().len() < 2 || !step.members().iter().any(is_break) {
            return Ok(vec![self.step(step)?]);
        }
        if self.web.is_some() {
            return Err(Inexpressible(
                "it times requests against each other, which takes Shakedown's own client".into(),
            ));
        }
        let (mut entries, mut awaited) = (Vec::new(), Vec::new());
        for member in step.members() {
            entries.push(match is_break(member) {
                true => self.step(member)?,
                false => self.frames(member, &mut awaited)?,
            });
        }
        if entries.iter().all(|entry| entry.get("close").is_none()) {
            entries.push(self.awaiting(json!({"send": []}), awaited));
        }
        Ok(entries)
    }

    fn awaiting(&self, mut entry: Value, awaited: Vec<Value>) -> Value {
        if !awaited.is_empty() && !self.is_mid_line {
            entry["await"] = awaited.into();
        }
        entry
    }

    fn step(&mut self, step: &Step) -> Result<Value, Inexpressible> {
        Ok(match &step.action {
            Action::Pause { milliseconds } => json!({"pause": milliseconds / 1e3}),
            Action::Close => json!({"close": true}),
            Action::Reconnect => json!({"restart": true}),
            Action::List(method) => {
                let mut first = self.step(&Step::request(method, None))?;
                first["pages"] = true.into();
                first
            }
            _ => match self.web {
                Some(web) => self.requests(step, web)?,
                None => {
                    let mut awaited = Vec::new();
                    let entry = self.frames(step, &mut awaited)?;
                    self.awaiting(entry, awaited)
                }
            },
        })
    }

    /// The next frame. Adds the ids that it makes the server owe a reply to.
    fn frame(&mut self, member: &Step, awaited: &mut Vec<Value>) -> Result<Frame, Inexpressible> {
        self.last_id += 1;
        let frame = frames::frame(member, self.revision, self.last_id, &self.names)?;
        let before = awaited.len();
        self.note_requests(member, &frame, awaited);
        if let (Some(name), Some(id)) = (&member.name, awaited.get(before)) {
            self.names.insert(name.clone(), id.clone());
        }
        Ok(frame)
    }

    fn requests(&mut self, step: &Step, web: &HttpAccess) -> Result<Value, Inexpressible> {
        let (mut requests, mut awaited) = (Vec::new(), Vec::new());
        for member in step.members() {
            let frame = self.frame(member, &mut awaited)?;
            requests.push(web.request(
                member,
                &frame,
                (self.revision, self.is_open),
                &self.names,
            )?);
        }
        let mut entry = json!({"requests": requests});
        if !awaited.is_empty() {
            entry["await"] = awaited.into();
        }
        Ok(entry)
    }

    fn frames(&mut self, step: &Step, awaited: &mut Vec<Value>) -> Result<Value, Inexpressible> {
        let (mut messages, mut parts, mut size) = (Some(Vec::new()), Vec::new(), 0);
        for member in step.members() {
            let frame = self.frame(member, awaited)?;
            self.is_mid_line = member.delivery.without_newline;
            let message = frame.as_message().filter(|_| !self.is_mid_line);
            messages = messages
                .zip(message)
                .map(|(earlier, next)| [earlier, vec![next]].concat());
            parts.extend(frame.parts());
            parts.extend((!self.is_mid_line).then(|| "\n".into()));
            size += frame.bytes.len() + usize::from(!self.is_mid_line);
        }
        let mut offsets = step.delivery.split_at.clone();
        offsets.retain(|offset| (1..size).contains(offset));
        offsets.dedup_by(|later, earlier| later <= earlier);
        let mut entry = match messages.filter(|_| offsets.is_empty()) {
            Some(messages) => json!({"send": messages}),
            None => json!({"bytes": parts}),
        };
        if !offsets.is_empty() {
            entry["split_at"] = offsets.into();
        }
        Ok(entry)
    }

    /// Adds the ids that this frame makes the server owe a reply to, and takes out those that it cancels.
    fn note_requests(&self, step: &Step, frame: &Frame, awaited: &mut Vec<Value>) {
        let lines = frame.bytes.split(|byte| *byte == b'\n');
        let mut messages: Vec<Value> = lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        if let (Action::Request { method, id, .. }, []) = (&step.action, &messages[..]) {
            messages
                .push(json!({"method": method, "id": id.clone().unwrap_or(self.last_id.into())}));
        }
        let in_batch = |message: Value| match message {
            Value::Array(members) => members,
            single => vec![single],
        };
        for message in messages.into_iter().flat_map(in_batch) {
            let id = &message["id"];
            match message["method"].as_str() {
                Some("notifications/cancelled") => {
                    awaited.retain(|id| *id != message["params"]["requestId"])
                }
                Some("subscriptions/listen") | None => {}
                Some(_) => awaited
                    .extend((id.is_string() || id.is_i64() || id.is_u64()).then(|| id.clone())),
            }
        }
    }
}
