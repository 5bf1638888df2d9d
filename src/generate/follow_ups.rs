//! Cases that make sense only once a request has shown what it does: asks the client, reports
//! progress, logs, or makes a task.

use std::collections::{HashSet, VecDeque};

use arbitrary::Unstructured;
use serde_json::{Map, Value, json};

use super::answers::generator_for;
use super::callable::as_task;
use super::choices::Choose;
use super::utilities::{observed, set_level, short_pause};
use crate::case::transcript::{Received, Transcript};
use crate::case::{Action, Case, Delivery, Follow, Step, shorthand};
use crate::protocol::messages::{ASKING_METHODS, INVENTED};
use crate::protocol::meta;
use crate::protocol::revision::{Revision, initialize_params};

/// So many requests get follow-ups, however many show a feature.
const MOST_FEATURES: usize = 200;
/// A request that asked the client for something.
struct Asker {
    step: Step,
    method: String,
    params: Value,
}

/// The follow-ups for one server in one revision.
pub struct FollowUps {
    revision: Revision,
    has_other_user: bool,
    seen: HashSet<String>,
    waiting: VecDeque<Case>,
    askers: Vec<Asker>,
}

impl FollowUps {
    pub fn new(revision: Revision, has_other_user: bool) -> Self {
        Self {
            revision,
            has_other_user,
            seen: HashSet::new(),
            waiting: VecDeque::new(),
            askers: Vec::new(),
        }
    }

    pub fn next_scripted(&mut self) -> Option<Case> {
        self.waiting.pop_front()
    }

    pub fn observe(&mut self, case: &Case, transcript: &Transcript) {
        for received in transcript
            .received
            .iter()
            .filter(|received| !received.method().is_empty() || received.is_interim())
        {
            let cause = transcript
                .cause_of(received)
                .filter(|cause| cause.is_owed() && ASKING_METHODS.contains(&cause.method()));
            let step = cause.and_then(|cause| case.steps.get(cause.step()?));
            let is_repeatable = |step: &&Step| {
                matches!(step.action, Action::Request { id: None, .. })
                    && step.delivery == Delivery::default()
                    && step.payload().is_some_and(shorthand::is_plain)
            };
            if let Some(step) = step.filter(is_repeatable) {
                self.note(
                    &Step {
                        name: None,
                        ..step.clone()
                    },
                    received,
                    transcript.transport.is_http(),
                );
            }
        }
    }

    fn note(&mut self, step: &Step, received: &Received, is_http: bool) {
        let result = &received.message["result"];
        let inner = result["inputRequests"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, request)| request);
        for request in
            inner.chain(Some(&received.message).filter(|message| message.get("id").is_some()))
        {
            let Some(method) = request["method"]
                .as_str()
                .filter(|method| *method != "ping")
            else {
                continue;
            };
            if self.is_new(
                step,
                &format!(
                    "{method} {} {}",
                    request["params"]["mode"],
                    request["params"].get("tools").is_some()
                ),
            ) {
                self.vary_answers(step, method, &request["params"]);
            }
            if self.is_new(step, "asks") {
                self.vary_capabilities(step);
            }
        }
        let feature = if received.asks_for_input() {
            "rounds"
        } else if received.is_interim() {
            "task"
        } else {
            received.method()
        };
        let scripts = match feature {
            "rounds" | "task" | "notifications/progress" | "notifications/message"
                if !self.is_new(step, feature) =>
            {
                return;
            }
            "rounds" => [
                Follow::MissingInput,
                Follow::ExtraInput,
                Follow::MalformedInput,
                Follow::TamperedState,
                Follow::No,
            ]
            .map(|follow| vec![following(step, follow)])
            .into(),
            "task" => self.task_scripts(step),
            "notifications/progress" => self.progress_scripts(step, is_http),
            "notifications/message" if self.revision.is_stateless() => {
                vec![vec![step.clone().with_meta(meta::LOG_LEVEL, "emergency")]]
            }
            "notifications/message" => vec![vec![
                set_level("emergency"),
                step.clone(),
                set_level("debug"),
            ]],
            _ => return,
        };
        self.waiting.extend(
            scripts
                .into_iter()
                .map(|steps| Case::new(self.revision, steps)),
        );
    }

    fn is_new(&mut self, step: &Step, feature: &str) -> bool {
        let name = step
            .payload()
            .map(|params| &params["name"])
            .unwrap_or(&Value::Null);
        self.seen.len() < MOST_FEATURES
            && self
                .seen
                .insert(format!("{:?} {name} {feature}", step.method()))
    }

    fn vary_answers(&mut self, step: &Step, method: &str, params: &Value) {
        let mut steps = Vec::new();
        if params.get("tools").is_some() {
            steps.push(following(step, Follow::EndlessToolUse));
        }
        let refusal = json!({"error": {"code": -1, "message": "refused"}});
        let results = odd_results(method, params)
            .into_iter()
            .map(|result| json!({"result": result}));
        steps.extend(
            [refusal]
                .into_iter()
                .chain(results)
                .map(|outcome| answered(step, method, outcome)),
        );
        self.waiting.extend(
            steps
                .into_iter()
                .map(|step| Case::new(self.revision, [step])),
        );
        self.askers.push(Asker {
            step: step.clone(),
            method: method.into(),
            params: params.clone(),
        });
    }

    /// None, and then each capability with the least that it can have.
    fn vary_capabilities(&mut self, step: &Step) {
        let least = |elicitation| json!({"sampling": {}, "roots": {}, "elicitation": elicitation});
        let offers = [json!({}), least(json!({})), least(json!({"url": {}}))];
        for offer in offers
            .into_iter()
            .take(if self.revision >= Revision::Nov2025 {
                3
            } else {
                1
            })
        {
            let mut opening = initialize_params(self.revision.date());
            opening["capabilities"] = offer.clone();
            self.waiting.push_back(match self.revision.is_stateless() {
                true => Case::new(
                    self.revision,
                    [step.clone().with_meta(meta::CAPABILITIES, offer)],
                ),
                false => Case::unopened(
                    self.revision,
                    [
                        Step::request("initialize", opening),
                        Step::notify("notifications/initialized", None),
                        step.clone(),
                    ],
                ),
            });
        }
    }

    fn progress_scripts(&self, step: &Step, is_http: bool) -> Vec<Vec<Step>> {
        let with = |token| observed(step.clone(), token, self.revision);
        let mut scripts = vec![
            vec![with(json!(0)), short_pause()],
            vec![Action::Together(vec![with(json!(1)), with(json!("1"))]).into()],
        ];
        for (events, follow) in [(1, Follow::Yes), (2, Follow::Yes), (2, Follow::No)]
            .into_iter()
            .filter(|_| is_http)
        {
            let dropped = following(&with(json!(format!("dropped-{events}-{follow:?}"))), follow)
                .over_http(|http| http.drop_after = Some(events));
            scripts.push(vec![
                Action::Together(vec![dropped, with(json!("beside"))]).into(),
            ]);
        }
        let cancel = Step::notify("notifications/cancelled", json!({"requestId": "cancelled"}));
        scripts.push(vec![
            Action::Together(vec![
                with(json!("cancelled")).with_id(json!("cancelled")),
                cancel,
            ])
            .into(),
            short_pause(),
        ]);
        scripts
    }

    fn task_scripts(&self, step: &Step) -> Vec<Vec<Step>> {
        let is_extension = self.revision.is_stateless();
        let create = || following(step, Follow::No).named("task");
        let id = shorthand::reply(
            "task",
            if is_extension {
                "/result/taskId"
            } else {
                "/result/task/taskId"
            },
        );
        let ask = |method| Step::request(method, json!({"taskId": id}));
        let mut scripts = vec![
            vec![
                create(),
                ask("tasks/cancel"),
                ask("tasks/get"),
                ask("tasks/cancel"),
                short_pause(),
                ask("tasks/get"),
            ],
            vec![create(), ask("tasks/cancel"), create(), ask("tasks/cancel")],
        ];
        if self.has_other_user {
            let own = [create(), ask("tasks/get").named("own")];
            scripts.extend(super::claim::tasks_of_other_user(&own, ask));
        }
        if is_extension {
            let undeclared = |step: Step| step.with_meta(meta::CAPABILITIES, json!({}));
            let update = Step::request(
                "tasks/update",
                json!({"taskId": id, "inputResponses": {INVENTED: {}}}),
            );
            scripts.push(vec![undeclared(step.clone())]);
            scripts.push(vec![
                create(),
                undeclared(ask("tasks/get")),
                update,
                ask("tasks/cancel"),
            ]);
        } else {
            let with_progress = create().with_meta("progressToken", "task");
            scripts.push(vec![
                with_progress,
                ask("tasks/result"),
                ask("tasks/get"),
                short_pause(),
            ]);
            scripts.push(vec![
                create(),
                Step::list("tasks/list"),
                ask("tasks/get"),
                ask("tasks/cancel"),
            ]);
            scripts.push(vec![
                create(),
                ask("tasks/result"),
                ask("tasks/get"),
                ask("tasks/cancel"),
                ask("tasks/get"),
            ]);
            let lifetimes = [json!(0), json!(-1), json!(1e300), json!("")].into_iter();
            scripts.extend(lifetimes.map(|ttl| {
                vec![following(
                    &as_task(step.clone(), Some(json!({"ttl": ttl}))),
                    Follow::No,
                )]
            }));
        }
        scripts
    }

    pub fn random_answer(&self, u: &mut Unstructured) -> Option<Case> {
        let Asker {
            step,
            method,
            params,
        } = u.pick(&self.askers)?;
        let result = match generator_for(&params["requestedSchema"]) {
            Some(form) => {
                let near_miss = u.percent(30).then(|| form.near_miss(u)).flatten();
                json!({"action": "accept", "content": near_miss.map_or_else(|| form.valid(u), |miss| miss.value)})
            }
            None if method == "sampling/createMessage" => {
                sampled(json!({"type": "text", "text": super::value::text_for("text", u)}))
            }
            None => u.pick(&odd_results(method, params))?.clone(),
        };
        let step = answered(step, method, json!({"result": shorthand::literal(result)}));
        Some(Case::new(self.revision, [step]))
    }
}

fn following(step: &Step, follow: Follow) -> Step {
    step.clone().delivered(|how| how.follow = follow)
}

fn answered(step: &Step, method: &str, outcome: Value) -> Step {
    step.clone().delivered(|how| {
        how.answers = Some(Box::new(Map::from_iter([(method.to_owned(), outcome)])))
    })
}

fn sampled(content: Value) -> Value {
    json!({"role": "assistant", "content": content, "model": "shakedown"})
}

/// Lawful results that a server may not expect, then broken ones.
fn odd_results(method: &str, params: &Value) -> Vec<Value> {
    let mut results = match method {
        "roots/list" => [
            json!([]),
            json!([{"uri": format!("file:///{INVENTED}")}]),
            json!([{"uri": "https://host.invalid/"}]),
            json!([{"uri": ""}]),
            json!([0]),
        ]
        .map(|roots| json!({"roots": roots}))
        .into(),
        "elicitation/create" => {
            let mut results =
                Vec::from(["decline", "cancel", "accept"].map(|action| json!({"action": action})));
            results.extend(
                off_schema(&params["requestedSchema"])
                    .into_iter()
                    .chain([json!({})])
                    .map(|content| json!({"action": "accept", "content": content})),
            );
            results.push(json!({"action": INVENTED}));
            results
        }
        _ => [
            json!({"type": "text", "text": ""}),
            json!({"type": "image", "data": "", "mimeType": "image/png"}),
            json!([]),
            json!([{"type": "tool_use", "id": "", "name": INVENTED, "input": {}}]),
            json!({"type": INVENTED}),
            json!(null),
        ]
        .map(sampled)
        .into(),
    };
    results.extend([json!({}), json!(0)]);
    results
}

/// Good content for a form, but for one field that has a marked value which it must not.
fn off_schema(schema: &Value) -> Vec<Value> {
    let Some(form) = generator_for(schema) else {
        return Vec::new();
    };
    let good = form
        .plausible()
        .into_iter()
        .next()
        .unwrap_or_else(|| json!({}));
    let spoil = |name: &String| {
        let with = |value| {
            let mut content = good.clone();
            content[name] = value;
            content
        };
        [json!(INVENTED), json!([INVENTED])]
            .map(with)
            .into_iter()
            .find(|content| !form.schema().is_valid(content))
    };
    schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .take(4)
        .filter_map(spoil)
        .map(shorthand::literal)
        .collect()
}
