//! The credentials that one process has used or shown, apart from what we gave it.
//!
//! They are kept by process, so a leak is confirmed, shrunk and replayed with the call that gives its secret away.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::credentials::{Credential, SHORTEST_CREDENTIAL, is_sample, looks_generated};
use super::learned::LearnedSecrets;
use super::{requests, shown};
use crate::case::answer::Answer;
use crate::case::transcript::Transcript;
use crate::case::upstream::UpstreamCall;
use crate::case::{Case, Step};
use crate::protocol::json::walk;

/// The cause of a leak of any of them. Where one was first seen is chance, and must not make two findings.
pub const OWN_CREDENTIAL: &str = "its own credential";

/// A server may sign or number each request anew.
const MOST_PER_NAME: usize = 4;
const MOST_KEPT: usize = 32;
const MOST_REMEMBERED: usize = 4096;
/// A shorter text of ours could be inside a key by chance.
const SHORTEST_TRACE: usize = 6;
/// No credential is made of a longer one.
const LONGEST_TRACE: usize = 8 << 10;

#[derive(Default)]
pub struct ProcessSecrets {
    kept: Vec<Credential>,
    ours: HashSet<String>,
    certain: Arc<[String]>,
}

impl ProcessSecrets {
    /// Takes in one case, and gives all the values that must not reach a client. `history` has the newest case first.
    pub fn observe<H: Iterator<Item = Case>>(
        &mut self,
        transcript: &Transcript,
        history: impl Fn() -> H,
        learned: &LearnedSecrets,
    ) -> Arc<[String]> {
        for found in candidates(transcript) {
            let is_known =
                |one: &Credential| one.value == found.value && one.is_certain >= found.is_certain;
            let alike =
                |one: &&Credential| one.name == found.name && one.is_certain == found.is_certain;
            if self.kept.len() >= MOST_KEPT
                || self.kept.iter().any(is_known)
                || self.kept.iter().filter(alike).count() >= MOST_PER_NAME
                || self.ours.contains(&found.value)
                || is_sample(&found.value)
            {
                continue;
            } else if was_sent(makes(&found.value), transcript, history()) {
                self.disown(found.value);
                continue;
            }
            if found.is_certain && was_sent(may_make(&found.value), transcript, history()) {
                // It is masked in case it is a key, under a name that takes no room from those that are.
                learned.add(&Credential::new("credential", &found.value, false));
                self.disown(found.value);
                continue;
            }
            learned.add(&found);
            self.kept.push(found);
            let certain = self.kept.iter().filter(|one| one.is_certain);
            self.certain = certain.map(|one| one.value.clone()).collect();
        }
        self.certain.clone()
    }

    fn disown(&mut self, value: String) {
        if self.ours.len() < MOST_REMEMBERED {
            self.ours.insert(value);
        }
    }
}

fn candidates(transcript: &Transcript) -> impl Iterator<Item = Credential> {
    let sent = transcript.upstream.iter().flat_map(|call| &call.request);
    let in_replies = transcript.received.iter().flat_map(|received| {
        let mut all = shown::keys_in(&received.text);
        // A result may be a document with a key in it, or a token that the tool is there to make.
        if !all.is_empty() && transcript.is_working_reply(received) {
            all.iter_mut().for_each(|one| one.is_certain = false);
        }
        all
    });
    sent.flat_map(requests::credentials_of).chain(in_replies)
}

/// Whether a text is `value`, holds it, or is the random part of it.
fn makes(value: &str) -> impl Fn(&str) -> bool {
    let decoded = [BASE64_STANDARD.decode(value).ok(), hex::decode(value).ok()];
    let decoded = decoded.into_iter().flatten().flat_map(String::from_utf8);
    let forms = decoded.chain([value.into()]).map(|form| letters_of(&form));
    let forms: Vec<_> = forms.filter(|form| !form.is_empty()).collect();
    move |text| {
        let ours = letters_of(text);
        let is_part = |form: &String| {
            ours.len() >= SHORTEST_TRACE
                && form.contains(&ours)
                && !looks_generated(&form.replace(&ours, ""))
        };
        text.contains(value)
            || forms
                .iter()
                .any(|form| ours.contains(form) || is_part(form))
    }
}

/// Whether `value` could be a text, however short, with a plain word before or after it.
fn may_make(value: &str) -> impl Fn(&str) -> bool {
    let form = letters_of(value);
    let is_odd = form.len() < SHORTEST_CREDENTIAL || !value.is_ascii();
    move |text| {
        let ours = letters_of(text);
        let rest = form.strip_suffix(&ours).or(form.strip_prefix(&ours));
        is_odd || (!ours.is_empty() && rest.is_some_and(|rest| !looks_generated(rest)))
    }
}

/// Whether we sent this process such a text, in a message or in an API's answer.
fn was_sent(
    in_text: impl Fn(&str) -> bool,
    transcript: &Transcript,
    mut history: impl Iterator<Item = Case>,
) -> bool {
    let in_value = |message: &Value| {
        let mut found = false;
        walk(message, &mut |part| match part {
            _ if found => {}
            Value::String(text) => found = in_text(text),
            Value::Number(number) => found = in_text(&number.to_string()),
            Value::Object(members) => found = members.keys().any(|name| in_text(name)),
            _ => {}
        });
        found
    };
    let in_answer = |answer: &Answer| {
        let mut texts = answer.text.iter().chain(answer.headers.values());
        answer.json.iter().any(in_value) || texts.any(|text| in_text(text))
    };
    let in_step = |step: &Step| step.payload().is_some_and(in_value);
    transcript
        .exchanges
        .iter()
        .any(|sent| in_value(sent.params()))
        || (transcript
            .received
            .iter()
            .flat_map(|one| one.answer.as_deref()))
        .any(in_value)
        || (transcript.upstream.iter().filter_map(UpstreamCall::answer)).any(in_answer)
        || history.any(|case| {
            case.flat_steps().any(in_step)
                || case
                    .steps
                    .iter()
                    .flat_map(Step::upstream_answers)
                    .any(in_answer)
        })
}

/// What is left of a text when a server trims it, escapes it or changes its case.
fn letters_of(text: &str) -> String {
    let plain = percent_decode_str(text).take(LONGEST_TRACE);
    let letters = plain.filter(u8::is_ascii_alphanumeric);
    letters
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}
