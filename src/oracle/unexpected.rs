//! Picks from a probe's exceptions those that the server's own code neither raised on purpose nor caught by name.

use std::hash::Hash;
use std::sync::LazyLock;

use regex::Regex;

use super::nature::{self, Nature, Thrown};
use crate::case::events::{RawClause, RawException};
use crate::source::{Act, Frame, Owner, RawFrame, Sources};

/// For one case.
const MOST_UNEXPECTED: usize = 32;
/// A test for one of these tells no exception from another.
const BASE_CLASSES: [&str; 4] = ["Exception", "BaseException", "Error", "Object"];

pub struct Unexpected<'a> {
    pub raw: &'a RawException,
    pub nature: Nature,
    /// By a catch-all of the server's. Otherwise it left the handler.
    pub is_caught: bool,
    pub is_of_database: bool,
    /// The innermost frame of the server's own.
    pub site: &'a Frame,
    pub raw_site: &'a RawFrame,
    frames: &'a [Frame],
}

impl<'a> Unexpected<'a> {
    /// One for each line and nature.
    pub fn among(all: &'a [RawException], sources: &Sources) -> Vec<Self> {
        let mut found = Vec::<Self>::new();
        for one in all.iter().filter_map(|raw| Self::of(raw, sources)) {
            if found.len() < MOST_UNEXPECTED && found.iter().all(|other| other.key() != one.key()) {
                found.push(one);
            }
        }
        found
    }

    fn of(raw: &'a RawException, sources: &Sources) -> Option<Self> {
        let frames = raw.stack.resolved(sources);
        let at = frames.iter().position(is_own)?;
        let (below, site) = (&frames[..at], &frames[at]);
        let thrown = Thrown {
            below,
            is_made_here: raw.opcode == "RAISE_VARARGS"
                || site.act == Act::MakesError
                || (site.act == Act::Constructs && below.is_empty()),
            ..Thrown::of(raw)
        };
        let nature = thrown.nature();
        // A module that tries something as it is imported does so for any input.
        let is_of_import = || {
            frames
                .iter()
                .rfind(|one| is_own(one))
                .is_some_and(|one| one.function == "<module>")
        };
        if nature == Nature::Deliberate || is_of_import() || runs_code(site, below) {
            return None;
        }
        if raw.clauses.iter().any(|clause| names(clause, raw, sources)) {
            return None;
        }
        let is_caught = match raw.clauses.first() {
            None if !has_left_handler(raw, sources) => return None,
            None => false,
            Some(RawClause::Except { .. }) => true,
            Some(RawClause::Numbered(number)) => {
                let clause = sources.clause(*number)?;
                // A `try` right around a built-in, or one that takes a bad date, asks whether a value is good.
                let is_test = !below.is_empty()
                    && (clause.guards(site) || raw.message == "Invalid time value");
                if is_own(&clause.at) && is_test && nature == Nature::Mistake {
                    return None;
                }
                is_own(&clause.at)
            }
        };
        (!is_caught || matches!(nature, Nature::Mistake | Nature::Sql)).then(|| Self {
            raw,
            nature,
            is_caught,
            is_of_database: nature == Nature::Sql
                || (raw.statement.is_some() && thrown.is_of_database()),
            site,
            raw_site: &raw.stack.raw()[at],
            frames,
        })
    }

    /// The same for exceptions that are judged alike.
    pub fn key(&self) -> impl Hash + PartialEq + use<'a> {
        (
            &self.site.file,
            self.site.line,
            &self.site.text,
            self.nature,
        )
    }

    /// Of its class.
    pub fn name(&self) -> &'a str {
        nature::without_module(self.raw.classes.first().map_or("", String::as_str))
    }

    /// The innermost first.
    pub fn own_frames(&self) -> impl Iterator<Item = &'a Frame> + use<'a> {
        self.frames.iter().filter(|frame| is_own(frame))
    }
}

fn is_own(frame: &Frame) -> bool {
    frame.owner == Owner::Own
}

/// An argument that is run can raise anything. That it is run is the fault.
fn runs_code(site: &Frame, below: &[Frame]) -> bool {
    static IN_PYTHON: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)(?:^|[ =(\[{,:+*/-])(?:eval|exec|compile)\(").unwrap());
    let is_evaluated = |frame: &Frame| {
        frame.file.starts_with("eval at ") || frame.file.starts_with("evalmachine.")
    };
    site.act == Act::RunsCode
        || below.iter().any(is_evaluated)
        || (site.column == 0 && IN_PYTHON.is_match(&site.text))
}

/// Whether a clause of the server's own asks for the exception's class or code.
fn names(clause: &RawClause, raw: &RawException, sources: &Sources) -> bool {
    let classes = raw
        .classes
        .iter()
        .map(|class| nature::without_module(class));
    let mut words = (classes.chain([&*raw.code]))
        .filter(|word| !word.is_empty() && !BASE_CLASSES.contains(word));
    match clause {
        RawClause::Except {
            is_catch_all,
            tested,
        } => !is_catch_all || words.any(|word| tested.iter().any(|one| one == word)),
        RawClause::Numbered(number) => (sources.clause(*number)).is_some_and(|clause| {
            is_own(&clause.at) && words.any(|word| clause.tested.contains(word))
        }),
    }
}

/// Whether a Python exception has gone to the SDK, and not to code that will hand it back to the server.
fn has_left_handler(raw: &RawException, sources: &Sources) -> bool {
    let callers = raw.callers.resolved(sources);
    let is_refusal = callers.first().is_some_and(nature::is_of_validator)
        && raw
            .classes
            .iter()
            .any(|class| class == "builtins.ValueError");
    // A task or a future keeps it until it is awaited, which may be in a later call.
    let keeps_it = |frame: &Frame| {
        matches!(&*frame.function, "run" | "_run")
            && ["/asyncio/", "/uvloop/", "/concurrent/"]
                .iter()
                .any(|folder| frame.file.contains(folder))
    };
    let mut before_sdk = callers.iter().take_while(|frame| frame.owner != Owner::Sdk);
    !is_refusal
        && !before_sdk
            .any(|frame| keeps_it(frame) || (is_own(frame) && frame.function != "<lambda>"))
}
