//! What the server sent to the stand-in, and the canaries that show an argument reshaping it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::answer::{Answer, Fault};
use super::programs::mentions;
use super::{Case, Step};
use crate::protocol::json::walk;
use crate::text;

/// A path segment that shows where an argument belongs, and one that is sent after a `../`.
pub const STAYING: &str = "canary-stays";
pub const CLIMBING: &str = "canary-climbs";
/// The name of the query parameter, or the header, that a probe adds.
pub const ADDED: &str = "canary-added";
pub const CANARY_HOST: &str = "canary.invalid";

const QUOTED: usize = 300;
/// A longer segment of a path is an id or a key.
const LONGEST_WORD: usize = 32;

/// One connection that the server made during a step.
#[derive(Clone, Debug)]
pub struct UpstreamCall {
    pub step: usize,
    pub host: String,
    pub port: u16,
    /// Nothing if it ended before one.
    pub request: Option<UpstreamRequest>,
    pub fate: Fate,
    /// From the start of the step.
    pub at: Duration,
    /// So many more came just before it, which there was no room to keep.
    pub left_out: u64,
    /// Whether the server was still waiting for the answer when the step ended.
    pub is_waiting: bool,
    /// Another handler that was called just before the step.
    pub follows: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub struct UpstreamRequest {
    pub is_tls: bool,
    pub method: String,
    /// The path and the query, as they were sent.
    pub target: String,
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// Its start.
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Answered(Box<Answer>),
    /// The step has no answer for it.
    Unanswered,
    Unserved(Obstacle),
}

/// Why the stand-in cannot be the other end.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Obstacle {
    OtherProtocol,
    PinnedRoots,
    /// The server has an address, and asks for no name.
    Address,
    PortTaken,
}

impl UpstreamRequest {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// A canary in a query may be a text to search for, unless it is one that is meant for a path.
    pub fn looks_up_canary(&self) -> bool {
        let is_for_path = [STAYING, CLIMBING].map(|name| self.target.contains(name));
        self.method == "GET" && (self.path().contains("canary") || is_for_path.contains(&true))
    }
}

/// `path`, with `*` for each segment that holds an argument, an id or a key.
pub fn pattern_of(path: &str, arguments: &Value) -> String {
    let mut texts = Vec::new();
    walk(arguments, &mut |part| {
        let pieces = part
            .as_str()
            .into_iter()
            .flat_map(|text| text.split('/').chain([text]));
        texts.extend(pieces.filter(|piece| !piece.is_empty()));
    });
    let general = |segment| {
        let plain = percent_decode_str(segment).decode_utf8_lossy();
        let stem = plain.rsplit_once('.').map_or(&*plain, |cut| cut.0);
        let number = segment.strip_prefix('v').unwrap_or("none");
        let is_version = number.starts_with(char::is_numeric) && number.len() < 8;
        // The stand-in's answers have that word for an id.
        let is_id = stem == "example" || (!is_version && segment.contains(char::is_numeric));
        let is_argument = |text: &&str| text.eq_ignore_ascii_case(&plain) || *text == stem;
        match is_id || segment.len() > LONGEST_WORD || texts.iter().any(is_argument) {
            true => "*",
            false => segment,
        }
    };
    Vec::from_iter(path.split('/').map(general)).join("/")
}

impl UpstreamCall {
    pub fn answer(&self) -> Option<&Answer> {
        match &self.fate {
            Fate::Answered(answer) => Some(answer),
            _ => None,
        }
    }

    /// The handler that may have made it after its own reply, unless the step had an answer ready for it.
    pub fn other_claimant(&self) -> Option<&str> {
        let is_foreseen = self.answer().is_some_and(|answer| answer.to.is_some());
        let has_canary = self.request.iter().any(|it| it.target.contains("canary"));
        self.follows
            .as_deref()
            .filter(|_| !is_foreseen && !has_canary)
    }

    pub fn is_served(&self) -> bool {
        !matches!(self.fate, Fate::Unserved(_))
    }

    pub fn is_named_by(&self, arguments: &Value) -> bool {
        let mut is_named = false;
        walk(arguments, &mut |part| {
            is_named |= (part.as_str()).is_some_and(|text| text.to_lowercase().contains(&self.host))
        });
        is_named
    }

    pub fn is_named_in(&self, steps: &[Step]) -> bool {
        let payload = steps.get(self.step).and_then(Step::payload);
        payload.is_some_and(|payload| self.is_named_by(payload))
    }

    /// The scheme and the host, with the port unless it is the usual one.
    pub fn origin(&self) -> String {
        let (host, port) = (&self.host, self.port);
        match self.request.as_ref().map(|request| request.is_tls) {
            Some(true) if port == 443 => format!("https://{host}"),
            Some(true) => format!("https://{host}:{port}"),
            Some(false) if port == 80 => format!("http://{host}"),
            Some(false) => format!("http://{host}:{port}"),
            None => format!("{host}:{port}"),
        }
    }
}

/// Whether no text of `arguments` can have bent the address that the server called.
pub fn keeps_urls_whole(arguments: &Value) -> bool {
    let mut keeps = true;
    walk(arguments, &mut |part| {
        keeps &= part.as_str().is_none_or(|text| {
            let is_odd = |letter: char| !letter.is_ascii_graphic() || "?#%\\".contains(letter);
            let mut segments = text.split('/').skip(2 * usize::from(text.contains("://")));
            !text.replace(' ', "").contains(is_odd)
                && (text.contains("://")
                    || segments.all(|one| !one.trim_matches(['.', ' ']).is_empty()))
        })
    });
    keeps
}

impl fmt::Display for UpstreamCall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.request {
            Some(sent) => {
                let target = text::clip(&sent.target, QUOTED);
                write!(out, "{} {}{target} → ", sent.method, self.origin())?
            }
            None => write!(out, "{} → ", self.origin())?,
        }
        let Some(answer) = self.answer() else {
            return out.write_str("refused");
        };
        let body = text::one_line(&text::clip(&answer.body(), QUOTED));
        let said = format!("{} {body}", answer.status());
        match answer.fault {
            None => out.write_str(said.trim_end())?,
            Some(Fault::Refused) => out.write_str("refused")?,
            Some(Fault::Broken) => out.write_str("the connection broke")?,
            Some(Fault::Cut) => write!(out, "{}, with its body cut short", answer.status())?,
            Some(Fault::Silent) => out.write_str("no answer")?,
        }
        let mut delay = answer.delay_ms.iter();
        delay.try_for_each(|delay| write!(out, ", after {delay} ms"))
    }
}

pub fn has_canary(value: &Value) -> bool {
    mentions(value, &[STAYING, CLIMBING, ADDED, CANARY_HOST])
}

impl Case {
    pub(crate) fn has_request_canary(&self) -> bool {
        self.flat_steps().filter_map(Step::payload).any(has_canary)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_ids_and_keys_are_left_out_of_a_pattern() {
        let path = "/v2/bot81:k/repos/ann/New%20York.json/issues/17";
        let pattern = pattern_of(path, &json!({"repo": "ann/New York"}));
        assert_eq!(pattern, "/v2/*/repos/*/*/issues/*");
        assert_eq!(pattern_of("/jobs/example", &json!({})), "/jobs/*");
        assert!(keeps_urls_whole(&json!([
            "ann/New York",
            "https://a.invalid/"
        ])));
        for odd in ["", "..", "a/", "a?b", "a\n"] {
            assert!(!keeps_urls_whole(&json!({"a": odd})), "{odd}");
        }
    }
}
