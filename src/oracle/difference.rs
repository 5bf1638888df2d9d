//! How the replies to one case differ between the base version and the working tree.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Oracle;
use crate::case::property::{Outline, PlayedStep, without_ids};
use crate::case::shorthand::{self, Shorthand};
use crate::case::transcript::Transcript;
use crate::case::{Case, Step};
use crate::protocol::json::walk;
use crate::text::clip;

const MOST_WORDS: usize = 16;
/// A clause with one of these only says that there is an error.
const LEAD_IN: [&str; 3] = ["error", "failed", "tool"];
/// Two members of an [`Outline`].
const STRUCTURED: &str = "structuredContent";
pub const REQUESTS: &str = "requests";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Difference {
    /// The tool, or the method for a prompt or a resource.
    pub handler: String,
    pub what: Differs,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Differs {
    /// With the reason, in words that hold no part of the input.
    Refused(String),
    /// The others have the path in an [`Outline`].
    Lost(String),
    Retyped {
        path: String,
        old: &'static str,
        new: &'static str,
    },
    Value(String),
}

/// What came of comparing.
#[derive(Default)]
pub struct Compared {
    /// Each with the index of its step.
    pub differences: Vec<(usize, Difference)>,
    /// Those between the two runs of the base.
    pub noise: Vec<Difference>,
    /// The steps that the base served, and whose replies were compared.
    pub served: Vec<usize>,
    /// Whether a call has worked in only one of them, so that they may hold different data now.
    pub has_diverged: bool,
}

/// The oracles of the base and of the working tree.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub old: &'a Oracle,
    pub new: &'a Oracle,
}

impl Versions<'_> {
    /// `again` is a second run of the base. What differs between the two is no difference.
    pub fn compare(self, case: &Case, [old, new, again]: [&Transcript; 3]) -> Compared {
        let (mut compared, sent) = (Compared::default(), texts_in(case));
        for (index, step) in case.steps.iter().enumerate() {
            let Some(handler) = step.handler() else {
                continue;
            };
            let played = [old, new, again].map(|it| PlayedStep::at(index, it));
            let [Some(before), Some(now), Some(twin)] = played else {
                compared.has_diverged = true;
                break;
            };
            // What is taken from an earlier reply may be another thing, if that was reworded.
            let length = |it: &PlayedStep| it.arguments.to_string().len();
            let is_comparable = before.ok == twin.ok && length(&before) == length(&now);
            let is_served = is_comparable
                && has_worked(index, old)
                && self.is_valid(step, &before)
                && !sounds_like_refusal(&before);
            let difference = |what| Difference {
                handler: handler.into(),
                what,
            };
            if is_served {
                compared.served.push(index);
                let is_answered_alike = endpoints(index, old) == endpoints(index, new);
                let [before_parts, now_parts, twin_parts] = [&before, &now, &twin].map(Outline::of);
                let mut all = match now.ok {
                    true if is_answered_alike => between(&before_parts, &now_parts, &sent),
                    false
                        if now.requests.is_empty()
                            || (is_answered_alike && !has_guess(index, new)) =>
                    {
                        Vec::from_iter(self.reason(step, &now).map(Differs::Refused))
                    }
                    // The API's answers were made for the base.
                    _ if is_answered_alike => Vec::new(),
                    _ => vec![Differs::Value(format!("{REQUESTS}[]"))],
                };
                let noise = between(&before_parts, &twin_parts, &sent);
                let is_noise = |what: &Differs| {
                    let mut paths = noise.iter().filter_map(Differs::path);
                    match what {
                        Differs::Refused(_) => false,
                        Differs::Value(path) => paths.any(|it| path.starts_with(it)),
                        _ => !between(&twin_parts, &now_parts, &sent).contains(what),
                    }
                };
                all.retain(|what| !is_noise(what));
                let all = without_repeats(all).into_iter();
                (compared.differences).extend(all.map(|what| (index, difference(what))));
                compared.noise.extend(noise.into_iter().map(difference));
            }
            if !is_comparable || before.ok != now.ok {
                compared.has_diverged = true;
                break;
            }
        }
        compared
    }

    /// A caller that broke the published schema had no claim to an answer.
    fn is_valid(self, step: &Step, played: &PlayedStep) -> bool {
        let params = step.payload().unwrap_or(&Value::Null);
        let mut names = params.as_object().into_iter().flat_map(|it| it.keys());
        let is_plain = names.all(|name| ["name", "arguments", "uri"].contains(&&**name))
            && !shorthand::holds(params, &|it| matches!(it, Shorthand::Json(_)));
        let name = params["name"].as_str().unwrap_or_default();
        is_plain
            && match step.method() {
                Some("tools/call") => (self.old.schemas.get(name))
                    .and_then(|schemas| schemas.input().as_ref().ok())
                    .is_some_and(|schema| schema.is_valid(&played.arguments)),
                Some("prompts/get") => self.old.catalog.prompt(name).is_some_and(|prompt| {
                    let given = params["arguments"].as_object();
                    let is_known =
                        |name| prompt.required.contains(name) || prompt.optional.contains(name);
                    (prompt.required.iter()).all(|it| params["arguments"][it].is_string())
                        && (given.into_iter().flatten())
                            .all(|(name, it)| is_known(name) && it.is_string())
                }),
                _ => true,
            }
    }

    /// Nothing if what the step asks for is gone, which is a break of its own.
    fn reason(self, step: &Step, now: &PlayedStep) -> Option<String> {
        let (params, [old, new]) = (step.payload()?, [&self.old.catalog, &self.new.catalog]);
        if let Some((tool, _)) = step.tool_call() {
            let schema = self.new.schemas.get(tool)?.input().as_ref().ok();
            let broken = schema
                .into_iter()
                .flat_map(|it| it.violations(&now.arguments));
            let reasons = broken.map(|it| {
                let parts = it.pointer.split('/').skip(1);
                let named = parts.filter(|part| part.parse::<usize>().is_err());
                let missing = it.expected.as_str().filter(|_| it.keyword == "required");
                match (Vec::from_iter(named.chain(missing)).join("."), missing) {
                    (name, Some(_)) => format!("{name} is required"),
                    (name, _) if name.is_empty() => {
                        format!("the schema's {} rules it out", it.keyword)
                    }
                    (name, _) => format!("the {} of {name} is narrower", it.keyword),
                }
            });
            if let Some(reason) = reasons.min() {
                return Some(reason);
            }
        } else if let Some(name) = params["name"].as_str() {
            new.prompt(name)?;
        } else if let Some(uri) = params["uri"].as_str() {
            let mut gone = (old.resources.iter().chain(&old.templates))
                .filter(|it| !new.resources.contains(it) && !new.templates.contains(it));
            if gone.any(|it| uri.starts_with(it.split('{').next().unwrap_or(it))) {
                return None;
            }
        }
        Some(own_words(&now.text, &now.arguments))
    }
}

impl Differs {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Refused(_) => None,
            Self::Lost(path) | Self::Retyped { path, .. } | Self::Value(path) => Some(path),
        }
    }

    /// A changed value is one only if a default is behind it.
    pub fn is_break(&self) -> bool {
        !matches!(self, Self::Value(_))
    }
}

/// A path as the reader of the reply knows it.
pub fn shown_path(path: &str) -> &str {
    let wrappers = [STRUCTURED, "content[].json", "contents[].json"];
    let inner = wrappers.iter().find_map(|it| path.strip_prefix(it));
    match inner.map(|inner| inner.trim_start_matches('.')) {
        Some("") if path == STRUCTURED => "the structured content",
        Some("") => "the JSON",
        Some(inner) => inner,
        None if path.starts_with(REQUESTS) => "its requests to the API",
        None if path.ends_with("[].text") => "the text",
        None => path,
    }
}

fn has_worked(index: usize, transcript: &Transcript) -> bool {
    let mut all = transcript.exchanges.iter();
    let sent = all.rfind(|sent| sent.step() == Some(index) && sent.sequel_of.is_none());
    sent.is_some_and(|sent| transcript.has_worked(sent))
}

/// Whether an API gave the step an answer that nothing vouches for.
pub fn has_guess(index: usize, transcript: &Transcript) -> bool {
    let mut calls = transcript.upstream.iter().filter(|call| call.step == index);
    calls.any(|call| call.answer().is_some_and(|answer| answer.invented))
}

/// Those whose answers the step got, each with the status.
fn endpoints(index: usize, transcript: &Transcript) -> Vec<(Option<&str>, u16)> {
    let calls = transcript.upstream.iter().filter(|call| call.step == index);
    let answers =
        (calls.filter(|call| call.other_claimant().is_none())).filter_map(|it| it.answer());
    let mut all = Vec::from_iter(answers.map(|it| (it.to.as_deref(), it.status())));
    all.sort_unstable();
    all.dedup();
    all
}

/// If such a reply becomes an error, an error has been reworded.
fn sounds_like_refusal(step: &PlayedStep) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"\b(no such|not|cannot|invalid|unknown|missing|must|already|unable|denied|sorry|please)\b|n't|fail|error";
        Regex::new(&format!("(?i-u){words}")).unwrap()
    });
    let first_line = step.text.lines().next().unwrap_or_default();
    !first_line.starts_with(['{', '[']) && WORDS.is_match(&clip(first_line, 120))
}

/// The start of a refusal, less numbers and all that it may have taken from the call.
fn own_words(text: &str, arguments: &Value) -> String {
    let mut given = String::new();
    walk(arguments, &mut |part| {
        given.extend(part.as_str().map(|it| clip(it, 400) + " "))
    });
    let text = clip(text, 400);
    let unquoted = String::from_iter(text.split(['"', '`']).step_by(2));
    let unquoted = if text.starts_with('{') {
        &text
    } else {
        &unquoted
    };
    let is_own = |word: &&str| {
        let mut sent = given.split(|it: char| !it.is_alphanumeric());
        (word.bytes()).all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
            && (word.len() < 4 || !sent.any(|it| it == *word))
    };
    let mut own = Vec::new();
    // What follows a whole clause is mostly detail about the input.
    for clause in unquoted.split([':', '(', '\n']) {
        let words = clause.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()).filter(is_own));
        let is_lead_in = words.len() < 3
            || words
                .iter()
                .any(|it| LEAD_IN.contains(&&*it.to_lowercase()));
        own.extend(words);
        if !is_lead_in {
            break;
        }
    }
    own.truncate(MOST_WORDS);
    format!("\"{}\"", own.join(" "))
}

/// In lower case.
fn texts_in(case: &Case) -> Vec<String> {
    Vec::from_iter(case.texts().iter().map(|text| text.trim().to_lowercase()))
}

/// `sent` are the texts of the case. A member that is named by one of them, or by an id, is data.
fn between(old: &Outline, new: &Outline, sent: &[String]) -> Vec<Differs> {
    let count_of_objects = |outline: &Outline, path| {
        (outline.values_at(path).iter())
            .filter(|it| it.is_object())
            .count()
    };
    let mut all = Vec::new();
    for (path, part) in old.parts.iter().filter(|_| old.is_whole && new.is_whole) {
        if part.values == new.values_at(path) {
            continue;
        }
        let (mut before, now) = (old.types_at(path), new.types_at(path));
        before.remove("null");
        let is_reply = !path.starts_with(REQUESTS);
        all.push(match (&part.member_of, before.first(), now.last()) {
            (_, Some(old), Some(new)) if is_reply && before.is_disjoint(&now) => Differs::Retyped {
                path: path.clone(),
                old,
                new,
            },
            (_, _, Some(_)) => Differs::Value(path.clone()),
            // Its list or its object tells of that.
            (None, ..) => continue,
            (Some((parent, name)), ..) => {
                let [had, has] = [old, new].map(|it| count_of_objects(it, parent));
                let is_data = sent.contains(&name.trim().to_lowercase())
                    || without_ids(name) != *name
                    || name.parse::<f64>().is_ok();
                // Of a shorter list, the items that had the member may be the ones that are gone.
                let is_due = had == has || part.values.len() == had;
                match has {
                    0 => continue,
                    _ if is_due && !is_data => Differs::Lost(path.clone()),
                    _ => Differs::Value(parent.clone()),
                }
            }
        });
    }
    all
}

/// A break hides the changed values around it, and the structured content stands for its copy in the text.
fn without_repeats(mut all: Vec<Differs>) -> Vec<Differs> {
    if all.iter().any(Differs::is_break) {
        all.retain(Differs::is_break);
    }
    let is_in = |what: &Differs, part| what.path().is_some_and(|path| path.starts_with(part));
    if all.iter().any(|what| is_in(what, STRUCTURED)) {
        all.retain(|what| !is_in(what, "content"));
    }
    all.dedup();
    all
}
