//! What every sighting of one fault has in common, whatever input set it off.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use regex::Regex;

use super::origin::SourceLine;
use super::site::{LONGEST_CAUSE, Site};
use crate::case::effects::Resource;
use crate::protocol::rules::{self, Rule};
use crate::secrets::Redactor;
use crate::source::Sources;
use crate::text::clip;

const WORDS_OF_MESSAGE: usize = 8;
const NO_NEW_SESSION: &str = "no new session";
const REPORTED: &str = "reported by ";
/// The rules whose breaches a stack trace can name.
static TRACED: [&Rule; 4] = [
    &rules::SERVER_EXITS,
    &rules::SERVER_STOPS_ANSWERING,
    &rules::RPC_REQUEST_ANSWERED,
    &rules::STACK_TRACE_LEAKED,
];

/// All that tells faults apart before they are shrunk.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub symptom: Symptom,
    /// What was being sent, where the symptom alone cannot tell two faults apart.
    pub subject: Option<String>,
}

/// What a replay has to show to count as the same failure.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symptom {
    /// The id of the rule. A file may name one that is not in the registry.
    pub check: Cow<'static, str>,
    pub cause: Cause,
}

/// What sets one breach of a rule apart from the others. Two are equal if a file would hold the same text for them.
#[derive(Clone, Debug)]
pub enum Cause {
    Growth(Resource),
    NoNewSession,
    /// An exception that a reply or stderr told of, and no probe.
    Reported(String),
    At(Box<Site>),
    /// A tool or a field. Empty if all breaches of the rule are one fault.
    Named(String),
}

/// What the id of a finding rests on where its symptom would not do.
#[derive(Clone, Debug, PartialEq)]
pub enum Anchor {
    /// The symptom has the number of this line, which any edit above it changes.
    Line { site: SourceLine, exception: String },
    /// The name of a field that has a trace whichever tool fails.
    TraceField(String),
}

impl Anchor {
    /// What an id is made of, for a symptom with this cause.
    pub fn in_place_of(&self, cause: Cause, sources: &Sources) -> Cause {
        match (self, &cause) {
            (Self::TraceField(name), _) => Cause::Named(format!("in {name}")),
            (Self::Line { site, exception }, Cause::At(place)) => {
                let line = sources.fingerprint(&site.file, site.line);
                let line = line.unwrap_or_else(|| gist_of(exception));
                Cause::Named(format!("{}: {line}", place.with_line(None)))
            }
            _ => cause,
        }
    }
}

/// The words of a message that no input has put there, as far as can be told.
fn gist_of(exception: &str) -> String {
    let unquoted = exception.split(['"', '\'']).step_by(2);
    let words = unquoted.flat_map(str::split_whitespace);
    let plain = words.filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()));
    Vec::from_iter(plain.take(WORDS_OF_MESSAGE)).join(" ")
}

impl Default for Cause {
    fn default() -> Self {
        Self::Named(String::new())
    }
}

impl From<Site> for Cause {
    fn from(site: Site) -> Self {
        Self::At(site.clipped().into())
    }
}

impl Cause {
    pub fn named(name: impl fmt::Display) -> Self {
        Self::Named(clip(&name.to_string(), LONGEST_CAUSE).trim_end().into())
    }

    /// As files have it.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Growth(resource) => resource.name().into(),
            Self::NoNewSession => NO_NEW_SESSION.into(),
            Self::Reported(words) => format!("{REPORTED}{words}").into(),
            Self::At(site) => site.to_string().into(),
            Self::Named(name) => name.into(),
        }
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Cause {}

impl Hash for Cause {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl Ord for Cause {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text().cmp(&other.text())
    }
}

impl PartialOrd for Cause {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Symptom {
    pub fn new(rule: &'static Rule, cause: Cause) -> Self {
        let check = rule.id.into();
        Self { check, cause }
    }

    pub fn is_of(&self, rule: &Rule) -> bool {
        self.check == rule.id
    }

    /// Reads the form that files have, which is what `Display` writes.
    fn from_stored(stored: &str) -> Self {
        let (check, cause) = stored.split_once(' ').unwrap_or((stored, ""));
        let mut resources = Resource::ALL.into_iter();
        let is_of_trace = TRACED.iter().any(|rule| rule.id == check);
        let site = Site::from_stored_of_probe(cause)
            .or_else(|| Site::from_stored_of_trace(cause).filter(|_| is_of_trace));
        let cause = match resources.find(|resource| resource.name() == cause) {
            Some(resource) if check == rules::GROWTH_BOUNDED.id => Cause::Growth(resource),
            _ if cause == NO_NEW_SESSION => Cause::NoNewSession,
            _ => match (cause.strip_prefix(REPORTED), site) {
                (Some(words), _) => Cause::Reported(words.into()),
                (_, Some(site)) => Cause::At(site.into()),
                _ => Cause::Named(cause.into()),
            },
        };
        let check = check.to_owned().into();
        Self { check, cause }
    }

    /// Masks only the server's words, since ours hold no secret.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let cause = match &self.cause {
            Cause::Named(name) => Cause::Named(redactor.text(name)),
            Cause::Reported(words) => Cause::Reported(redactor.text(words)),
            Cause::At(site) => Cause::At(site.masked(redactor).into()),
            ours => ours.clone(),
        };
        let check = self.check.clone();
        Self { check, cause }
    }

    /// The opposite, for one that a file holds.
    pub fn unmasked(&self, redactor: &Redactor) -> Self {
        Self::from_stored(&redactor.unmasked(&self.to_string()))
    }

    /// Whether `seen` is this stored one, though lines have moved or a masked setting has another value.
    pub fn fits(&self, seen: &Self) -> bool {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{[^}]+\}").unwrap());
        if self.check != seen.check {
            return false;
        }
        let stored = match self.site().zip(seen.site()) {
            Some((site, other)) if site.line.is_some() => site.with_line(other.line).to_string(),
            _ => self.cause.text().into_owned(),
        };
        let parts: Vec<_> = SETTING.split(&stored).map(regex::escape).collect();
        let form = || Regex::new(&format!("(?s)^{}$", parts.join(".+")));
        let seen = seen.cause.text();
        stored == seen || (parts.len() > 1 && form().is_ok_and(|form| form.is_match(&seen)))
    }

    pub fn site(&self) -> Option<&Site> {
        match &self.cause {
            Cause::At(site) => Some(site),
            _ => None,
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &*self.cause.text() {
            "" => formatter.write_str(&self.check),
            cause => write!(formatter, "{} {cause}", self.check),
        }
    }
}

impl serde::Serialize for Symptom {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Symptom {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|stored| Self::from_stored(&stored))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_is_stored_in_the_released_form_and_read_back() {
        for (rule, cause, stored) in [
            (
                &rules::GROWTH_BOUNDED,
                Cause::Growth(Resource::Memory),
                "growth-bounded memory",
            ),
            (
                &rules::SERVER_STOPS_ANSWERING,
                Cause::NoNewSession,
                "server-stops-answering no new session",
            ),
            (
                &rules::TOOL_OUTPUT_CONFORMS,
                Cause::Named("memory".into()),
                "tool-output-conforms memory",
            ),
            (&rules::CALLS_SERIALIZE, Cause::default(), "calls-serialize"),
        ] {
            let symptom = Symptom::new(rule, cause);
            assert_eq!(symptom.to_string(), stored);
            assert_eq!(Symptom::from_stored(stored), symptom);
        }
    }

    #[test]
    fn a_stored_site_is_read_back_with_its_parts() {
        for (stored, place, line) in [
            (
                "server-exits KeyError a.py get return x[k] + 1",
                "a.py",
                None,
            ),
            (
                "server-exits TypeError mcp.js async run 12 split",
                "mcp.js",
                Some(12),
            ),
            ("stack-trace-leaked main.rs 4", "main.rs", Some(4)),
            (
                "exception-expected seen at my app.js : a ? b : c",
                "my app.js",
                None,
            ),
            ("exception-expected seen at a.py f:", "a.py", None),
        ] {
            let symptom = Symptom::from_stored(stored);
            let site = symptom.site().unwrap();
            assert_eq!((site.place(), site.line), (place, line));
            assert_eq!(symptom.to_string(), stored);
        }
    }

    #[test]
    fn a_stored_symptom_fits_after_lines_move_and_settings_change() {
        for (stored, seen, fits) in [
            ("TypeError a.js split 12", "TypeError a.js split 14", true),
            ("TypeError a.js split 12", "TypeError a.js join 12", false),
            ("KeyError a.py get_${LEVEL}", "KeyError a.py get_info", true),
            ("exit status 1", "exit status 0", false),
        ] {
            let [stored, seen] =
                [stored, seen].map(|cause| Symptom::from_stored(&format!("server-exits {cause}")));
            assert_eq!(stored.fits(&seen), fits, "{stored} and {seen}");
        }
    }

    #[test]
    fn a_setting_that_spells_one_of_our_words_masks_nothing() {
        let given = [("STORAGE", "memory"), ("MODE", "growth")];
        let redactor = Redactor::new(&given.map(|(name, value)| (name.into(), value.into())));
        let symptom = Symptom::new(&rules::GROWTH_BOUNDED, Cause::Growth(Resource::Memory));
        assert_eq!(symptom.masked(&redactor), symptom);
    }
}
