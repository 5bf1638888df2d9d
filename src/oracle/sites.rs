//! Picks, of all that a traced server did, the line at which it broke a rule.

use std::sync::LazyLock;

use regex::Regex;

use super::{Oracle, stack};
use crate::case::activity::{Activity, ActivityKind};
use crate::case::transcript::Transcript;
use crate::case::upstream::ADDED;
use crate::finding::SourceLine;
use crate::protocol::rules::Effect;
use crate::source::Owner;

/// So many bytes before a secret tell the text that was sent from one that was only logged.
const CONTEXT: usize = 24;

pub fn find(
    effect: Effect,
    activities: &[Activity],
    oracle: &Oracle,
    transcript: &Transcript,
) -> Option<SourceLine> {
    use ActivityKind::*;
    let sources = oracle.sources.in_edition(transcript.edition);
    let own_line = |activity: &Activity| {
        let mut frames = activity.frames.iter().map(|raw| sources.resolve(raw));
        // Beyond the SDK is only the line that started it.
        let frame = frames.find(|frame| matches!(frame.owner, Owner::Own | Owner::Sdk))?;
        (frame.owner == Owner::Own).then(|| SourceLine::from(&frame))
    };
    let line_at = |index: usize| {
        let awaits = activities[..index].iter().rev();
        let awaited = || awaits.filter(|one| one.kind == Await).find_map(own_line);
        own_line(&activities[index]).or_else(awaited)
    };
    let all = |kinds: &'static [ActivityKind]| {
        let numbered = activities.iter().enumerate();
        numbered.filter(move |(_, one)| kinds.contains(&one.kind))
    };
    let first = |kinds, is_wanted: &dyn Fn(&str) -> bool| {
        let mut wanted = all(kinds).filter(|(_, one)| is_wanted(&one.text));
        wanted.find_map(|(index, _)| line_at(index))
    };
    let last = |kinds| all(kinds).rev().find_map(|(index, _)| line_at(index));
    let has_canary = |text: &str| text.contains("canary");
    let in_text = |is_wanted: &dyn Fn(&str) -> bool| {
        first(&[Text], is_wanted).or_else(|| first(&[Return], is_wanted))
    };
    match effect {
        Effect::Sink => None,
        // With no text of the server's, a library's error has carried it from the request.
        Effect::SecretInText => {
            in_text(&leaks_secret(oracle, transcript)).or_else(|| last(&[Request]))
        }
        Effect::TraceInText => in_text(&|text| {
            stack::may_hold_trace(text) && stack::find(&stack::unescaped(text), &sources).is_some()
        }),
        Effect::Request => first(&[Text], &adds_to_query)
            .or_else(|| first(&[Request], &has_canary))
            .or_else(|| last(&[Request])),
        Effect::FileAccess => first(&[Write], &has_canary)
            .or_else(|| first(&[Read], &has_canary))
            .or_else(|| first(&[Spawn], &has_canary)),
        Effect::FileWrite => last(&[Write]).or_else(|| last(&[Spawn])),
        Effect::Spawn => first(&[Spawn], &has_canary).or_else(|| last(&[Spawn])),
        Effect::Stdout => first(&[Stdout], &|text| {
            !text.trim().is_empty() && !text.contains("\"jsonrpc\"")
        }),
    }
}

/// A path can be checked where the request is sent. A query can be escaped only where it is built.
fn adds_to_query(text: &str) -> bool {
    let before = text.split_once(&format!("a?b&{ADDED}")).map(|cut| cut.0);
    before.is_some_and(|before| before.contains(['?', '=']))
}

/// Whether a text is a message with a secret in it that a reply has too.
fn leaks_secret(oracle: &Oracle, transcript: &Transcript) -> impl Fn(&str) -> bool {
    // A URL or a header is the secret's proper place.
    static PROPER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^(?:[A-Za-z]+ )?[^\s{\["]+$"#).unwrap());
    // Escapes differ between the two.
    let letters = |text: &str| {
        let text = text.replace("\\n", "");
        String::from_iter(text.chars().filter(char::is_ascii_alphanumeric))
    };
    let secrets = oracle.secrets_of(transcript);
    let replies = Vec::from_iter(transcript.received.iter().map(|one| letters(&one.text)));
    move |text| {
        let mut found = secrets.iter().filter_map(|secret| secret.finder.find(text));
        found.any(|at| {
            let start = text.floor_char_boundary(at.start.saturating_sub(CONTEXT));
            let part = letters(text.get(start..at.end).unwrap_or_default());
            !PROPER.is_match(text) && replies.iter().any(|reply| reply.contains(&part))
        })
    }
}
