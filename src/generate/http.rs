//! HTTP requests that are wrong in one way: a header, the verb, the body, the session or the token.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::Callable;
use super::choices::Choose;
use super::methods::harmless_method;
use crate::case::http::{BodyStyle, Token};
use crate::case::shorthand::{hex, repeat};
use crate::case::{Action, Case, Step};
use crate::protocol::catalog::Catalog;
use crate::protocol::headers::{self, LAST_EVENT, Mirror, SESSION, VERSION};
use crate::protocol::messages::INVENTED;
use crate::protocol::offer::opening_params;
use crate::protocol::revision::Revision;
use crate::protocol::transport::{Access, Transport};

const FOREIGN_ORIGIN: &str = "http://foreign.invalid";
const VERBS: [&str; 7] = [
    "GET",
    "DELETE",
    "PUT",
    "PATCH",
    "HEAD",
    "OPTIONS",
    "SHAKEDOWN",
];
const BODY_STYLES: [BodyStyle; 3] = [BodyStyle::Chunked, BodyStyle::Truncated, BodyStyle::Slow];
const MOST_TOOLS: usize = 8;

pub struct Http {
    revision: Revision,
    has_sessions: bool,
    access: Access,
    list: Step,
    calls: Vec<Step>,
    /// Requests of the stateless era, each with the headers that repeat its body.
    mirrored: Vec<(Step, Vec<(String, String)>)>,
}

/// Values that no header expects. None is a number, which could be another client's session.
fn odd_values() -> Vec<Value> {
    let long = [300, 5000, 100_000].map(|length| repeat("a", length));
    let short = [
        json!(INVENTED),
        json!(null),
        json!(""),
        json!("é"),
        hex(b"\xff"),
        json!("%"),
        json!("__proto__"),
    ];
    long.into_iter().chain(short).collect()
}

fn own_values(header: &str) -> &'static [&'static str] {
    match header {
        "Origin" => &[
            "http://127.0.0.1.foreign.invalid",
            "http://localhost.foreign.invalid",
            "null",
            "http://[",
            "http://localhost:99999",
        ],
        "Host" => &[
            "foreign.invalid",
            "localhost.foreign.invalid",
            "[",
            "localhost:a",
            "localhost:99999",
        ],
        "Accept" => &[
            "application/json",
            "text/event-stream",
            "*/*",
            "text/html",
            "application/json;q=a, text/event-stream;q=0",
        ],
        "Content-Type" => &[
            "text/plain",
            "application/json; charset=utf-8",
            "application/json; charset=utf-16",
            "application/json; charset=latin1",
            "application/json; charset=none",
            "application/json; charset=",
            "APPLICATION/JSON",
            "application/x-www-form-urlencoded",
            "multipart/form-data",
            "/",
        ],
        "Content-Encoding" => &["gzip", "deflate", "br"],
        "Authorization" => &["Bearer", "Bearer a b", "Basic ="],
        VERSION => &["1999-01-01", "2099-01-01", "2024-11-05"],
        LAST_EVENT => &["a", "0", "-1", "1_1", "0/0", "99999999999999999999999"],
        _ => &[],
    }
}

fn values_for(header: &str) -> Vec<Value> {
    own_values(header)
        .iter()
        .map(|value| json!(value))
        .chain(odd_values())
        .collect()
}

impl Http {
    pub fn new(catalog: &Catalog, callable: &[Callable]) -> Self {
        let revision = catalog.revision;
        let has_sessions = catalog.transport == Transport::Streamable && !revision.is_stateless();
        let marks_of = |name: &str| {
            let tool = catalog.tools.iter().find(|tool| tool.name == name)?;
            headers::marks(&tool.listing["inputSchema"]).ok()
        };
        let marked = callable.iter().filter(|tool| {
            revision.is_stateless() && marks_of(&tool.name).is_some_and(|marks| !marks.is_empty())
        });
        let named = [
            callable.first().map(Callable::plausible_call),
            catalog
                .prompts
                .first()
                .map(|prompt| Step::request("prompts/get", json!({"name": prompt.name}))),
        ];
        let with_headers = |step: Step| {
            let marks = step.tool_call().and_then(|(tool, _)| marks_of(tool));
            let message = json!({"method": step.method(), "params": step.payload()});
            let headers = Mirror::of(&message, Some(&marks.unwrap_or_default())).headers;
            (step, headers)
        };
        let requests = named
            .into_iter()
            .flatten()
            .chain([Step::request(revision.cheapest_method(), None)]);
        let requests = requests.chain(marked.take(MOST_TOOLS).map(Callable::fullest_call));
        Self {
            revision,
            has_sessions,
            access: catalog.access,
            list: Step::request(harmless_method(catalog), None),
            calls: callable
                .iter()
                .take(MOST_TOOLS)
                .map(Callable::plausible_call)
                .collect(),
            mirrored: requests
                .filter(|_| revision.is_stateless())
                .map(with_headers)
                .collect(),
        }
    }

    fn ping(&self) -> Step {
        Step::request(self.revision.cheapest_method(), None)
    }

    fn headers(&self) -> Vec<&'static str> {
        let mut names = vec![
            SESSION,
            "Content-Type",
            LAST_EVENT,
            VERSION,
            "Origin",
            "Host",
            "Accept",
            "Content-Encoding",
        ];
        // A wrong token is tried where the user gave a right one, and not so often that it locks them out.
        names.extend((!self.access.has_authorization).then_some("Authorization"));
        names
    }

    /// One of each kind, for the release check and for the start of a search.
    pub fn essentials(&self) -> Vec<Case> {
        let mut scripts = vec![
            vec![self.ping().with_header("Origin", FOREIGN_ORIGIN)],
            vec![self.ping().with_header("Host", "foreign.invalid")],
            vec![self.ping().with_header(VERSION, "2099-01-01")],
            vec![self.ping().with_header(VERSION, Value::Null)],
            vec![self.ping().with_header(SESSION, Value::Null)],
            vec![Step::bodyless("GET")],
            vec![Step::bodyless("DELETE"), self.ping()],
        ];
        scripts.extend(self.token_scripts());
        scripts
            .into_iter()
            .map(|steps| Case::new(self.revision, steps))
            .collect()
    }

    fn token_scripts(&self) -> Vec<Vec<Step>> {
        let with = |step: &Step, token| step.clone().over_http(|http| http.token = Some(token));
        let mut scripts = Vec::new();
        for step in [&self.list]
            .into_iter()
            .chain(self.calls.first())
            .filter(|_| self.access.has_authorization)
        {
            // With no session either, so that only the token can decide.
            let bare = with(step, Token::None).with_header(SESSION, Value::Null);
            scripts.push(vec![bare.clone(), Action::Authorization.into()]);
            scripts.push(vec![bare.clone(), with(step, Token::None)]);
            scripts.push(vec![
                bare.clone(),
                with(step, Token::Invented),
                Action::Authorization.into(),
            ]);
            scripts.extend(
                self.access
                    .has_foreign_token
                    .then(|| vec![bare, with(step, Token::Foreign)]),
            );
        }
        let weakly = [&self.list]
            .into_iter()
            .chain(&self.calls)
            .filter(|_| self.access.has_weak_token);
        scripts.extend(weakly.map(|step| vec![with(step, Token::Weak)]));
        scripts
    }

    /// Each mirrored header left out, changed, and spelled in each lawful way.
    fn mirror_steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (step, mirrored) in &self.mirrored {
            for (name, value) in mirrored.iter().rev() {
                let mut values = vec![
                    json!(format!("{value}x")),
                    json!(null),
                    json!(value.to_uppercase()),
                    json!(format!(" {value} ")),
                ];
                if let Some(text) =
                    headers::decoded(value).filter(|_| name != VERSION && name != headers::METHOD)
                {
                    values.extend([
                        json!(headers::in_base64(&text)),
                        json!("=?base64?*?="),
                        hex(b"\xff"),
                    ]);
                }
                steps.extend(
                    values
                        .into_iter()
                        .map(|value| step.clone().with_header(name, value)),
                );
                steps.push(
                    step.clone()
                        .with_header(&name.to_lowercase(), value.as_str()),
                );
            }
        }
        steps
    }

    fn session_scripts(&self) -> Vec<Vec<Step>> {
        let delete = || Step::bodyless("DELETE");
        let mut scripts = vec![
            vec![Action::Reconnect.into(), Action::Reconnect.into()],
            vec![delete(), delete()],
            vec![delete(), Step::bodyless("GET")],
            vec![Step::bodyless("GET"), self.list.clone(), delete()],
        ];
        scripts.extend(
            self.calls
                .iter()
                .take(2)
                .map(|call| vec![Action::Together(vec![call.clone(), delete()]).into()]),
        );
        scripts
    }

    pub fn boundaries(&self) -> Vec<Case> {
        let mut steps = self.mirror_steps();
        let mut families: Vec<_> = self
            .headers()
            .into_iter()
            .map(|name| (name, values_for(name).into_iter()))
            .collect();
        // One value of each header in turn, so that a short run meets them all.
        while families.iter().any(|(_, values)| values.len() > 0) {
            for (name, value) in families
                .iter_mut()
                .filter_map(|(name, values)| Some((*name, values.next()?)))
            {
                steps.push(self.ping().with_header(name, value.clone()));
                let verbs = VERBS[..2]
                    .iter()
                    .filter(|verb| name == SESSION || (name == LAST_EVENT && **verb == "GET"));
                steps.extend(
                    verbs.map(|verb| Step::bodyless(verb).with_header(name, value.clone())),
                );
            }
        }
        for verb in &VERBS[2..] {
            steps.extend([
                Step::bodyless(verb),
                self.ping()
                    .over_http(|http| http.verb = Some((*verb).into())),
            ]);
        }
        steps
            .extend(BODY_STYLES.map(|style| self.ping().over_http(|http| http.body = Some(style))));
        for call in self.calls.iter().take(2) {
            steps.extend([1, 0].map(|events| {
                call.clone()
                    .over_http(|http| http.drop_after = Some(events))
            }));
        }
        let mut cases = self.essentials();
        cases.extend(
            steps
                .into_iter()
                .map(|step| Case::new(self.revision, [step])),
        );
        if self.has_sessions {
            cases.extend(
                self.session_scripts()
                    .into_iter()
                    .map(|steps| Case::new(self.revision, steps)),
            );
            let initialize = Step::request("initialize", opening_params(self.revision));
            cases.push(Case::unopened(
                self.revision,
                [Step::bodyless("GET"), initialize, Step::bodyless("DELETE")],
            ));
        }
        cases
    }

    pub fn random(&self, u: &mut Unstructured) -> Case {
        let mut step = match u.below(8) {
            0 => Step::bodyless(u.one_of(VERBS)),
            1 | 2 => u.pick(&self.calls).unwrap_or(&self.list).clone(),
            _ => self.ping(),
        };
        for _ in 0..1 + u.below(2) {
            let name = u.pick(&self.headers()).copied().unwrap_or(SESSION);
            step = match u.below(12) {
                0 => step.over_http(|http| {
                    http.body = Some(u.one_of([BodyStyle::Chunked, BodyStyle::Truncated]))
                }),
                1 => step.over_http(|http| http.drop_after = Some(u.below(3))),
                2 => step.with_header(
                    name,
                    repeat(u.one_of(["a", "%", ",", "é"]), 1 << u.below(15)),
                ),
                _ => step.with_header(name, u.pick(&values_for(name)).cloned().unwrap_or_default()),
            };
        }
        let steps = match u.below(10) {
            0 if self.has_sessions => {
                vec![Action::Together(vec![step, Step::bodyless("DELETE")]).into()]
            }
            _ => vec![step],
        };
        Case::new(self.revision, steps)
    }
}
