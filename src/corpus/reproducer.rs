//! The reproducer format: a case, and the failure that it once showed.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::case::shorthand::Shorthand;
use crate::case::{Case, Step};
use crate::finding::{Finding, Reproduced, Symptom};
use crate::protocol::revision::Revision;
use crate::protocol::rules::{Kind, Severity};
use crate::secrets::Redactor;
use crate::text;

/// A file says the oldest format that can hold it. The second adds `$sample-file` and `upstream`, and the third
/// `learned`, `expect`, `$from` and `other_user`.
const FIRST_FORMAT: u64 = 1;
const NEWEST_FORMAT: u64 = 3;
const MOST_REPEATED_BYTES: usize = 128 << 20;

/// A case that can be played again without its generator.
#[derive(Clone, Debug, PartialEq)]
pub struct Reproducer {
    /// Absent in a case that was written by hand.
    pub finding: Option<Recorded>,
    /// The `--frame-limit` that the failure depends on.
    pub frame_limit: Option<usize>,
    /// A digest of the schemas of each tool that it calls, to tell a fix from a changed tool.
    pub schemas: BTreeMap<String, String>,
    pub case: Case,
}

/// The failure that a reproducer showed when it was saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    pub id: String,
    pub kind: Kind,
    pub rule: Option<String>,
    pub severity: Severity,
    pub title: String,
    /// What a replay has to show to count as the same failure.
    pub symptom: Symptom,
    pub reproduced: Reproduced,
}

/// All of a file but its steps.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    shakedown: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    finding: Option<Recorded>,
    protocol: Revision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    open: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    frame_limit: Option<usize>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    schemas: BTreeMap<String, String>,
}

impl From<Case> for Reproducer {
    fn from(case: Case) -> Self {
        Self {
            finding: None,
            frame_limit: None,
            schemas: BTreeMap::new(),
            case,
        }
    }
}

impl Reproducer {
    /// The file of `finding`, with no secret in it.
    pub fn of(finding: &Finding, redactor: &Redactor) -> Self {
        let violation = finding.violation.masked(redactor);
        let recorded = Recorded {
            id: finding.id.clone(),
            kind: violation.kind,
            rule: violation.rule.cited().map(str::to_owned),
            severity: finding.severity(),
            title: violation.title,
            symptom: violation.signature.symptom,
            reproduced: finding.reproduced,
        };
        Self {
            finding: Some(recorded),
            frame_limit: finding.frame_limit,
            schemas: finding.schemas.clone(),
            case: redactor.case(finding.case.clone()),
        }
    }

    pub fn from_json(mut document: Value) -> Result<Self, String> {
        match document["shakedown"].as_u64() {
            Some(FIRST_FORMAT..=NEWEST_FORMAT) => {}
            Some(newer) if newer > NEWEST_FORMAT => {
                return Err(format!(
                    "this reproducer is of format {newer}, which needs a newer Shakedown"
                ));
            }
            _ => {
                return Err(format!(
                    "this is not a reproducer, which has \"shakedown\": {FIRST_FORMAT}; move the file, or name another folder"
                ));
            }
        }
        let Some(Value::Array(steps)) = document
            .as_object_mut()
            .and_then(|members| members.shift_remove("steps"))
        else {
            return Err("a reproducer needs \"steps\", an array".into());
        };
        let header = Header::deserialize(document).map_err(|error| error.to_string())?;
        let numbered = steps.into_iter().zip(1..);
        let steps = numbered.map(|(step, number)| {
            repeats_of(step).map_err(|error| format!("step {number}: {error}"))
        });
        let (mut all, mut repeated_bytes) = (Vec::new(), 0);
        for repeats in steps {
            let (step, times) = repeats?;
            repeated_bytes += step.weight().max(256) * (times - 1);
            if repeated_bytes > MOST_REPEATED_BYTES {
                return Err("`times` makes this case too large to hold; lower it".into());
            }
            all.extend(std::iter::repeat_n(step, times));
        }
        let case = Case {
            revision: header.protocol,
            open: header.open != Some(false),
            steps: all,
        };
        Ok(Self {
            finding: header.finding,
            frame_limit: header.frame_limit,
            schemas: header.schemas,
            case,
        })
    }

    /// The file's text, with a line for each step.
    pub fn to_text(&self) -> String {
        let case = &self.case;
        let is_third = case.has_learned_answer()
            || case.has_expectation()
            || case.has_other_user()
            || case.holds(&|shorthand| matches!(shorthand, Shorthand::From(_)));
        let header = Header {
            shakedown: match is_third {
                true => NEWEST_FORMAT,
                false => FIRST_FORMAT + u64::from(case.has_sample() || case.has_answers()),
            },
            finding: self.finding.clone(),
            protocol: self.case.revision,
            open: (!self.case.open).then_some(false),
            frame_limit: self.frame_limit,
            schemas: self.schemas.clone(),
        };
        let header = serde_json::to_string_pretty(&header).unwrap_or_default();
        let lines = self.case.to_lines();
        let steps: Vec<_> = lines.map(|line| format!("\n    {line}")).collect();
        let header: Vec<_> = header
            .trim_end_matches("\n}")
            .lines()
            .map(visible)
            .collect();
        format!(
            "{},\n  \"steps\": [{}\n  ]\n}}\n",
            header.join("\n"),
            steps.join(",")
        )
    }
}

/// A step of a file, and how many times in a row it is played.
fn repeats_of(mut step: Value) -> Result<(Step, usize), String> {
    let times = match step
        .as_object_mut()
        .and_then(|members| members.shift_remove("times"))
    {
        Some(times) => (times.as_u64().filter(|times| (1..=1 << 20).contains(times)))
            .ok_or("`times` must be a whole number from 1 to 1048576")?,
        None => 1,
    };
    let step = Step::deserialize(step).map_err(|error| error.to_string())?;
    Ok((step, times as usize))
}

impl Case {
    /// The steps as the lines of a reproducer, with one line for a step that is repeated.
    pub(crate) fn to_lines(&self) -> impl Iterator<Item = String> {
        let runs = self.steps.chunk_by(|a, b| a == b && a.weight() <= 4096);
        runs.flat_map(|run| run.chunks(10_000))
            .map(|run| match (run[0].to_line(), run.len()) {
                (line, 1) => line,
                (line, times) => format!("{},\"times\":{times}}}", &line[..line.len() - 1]),
            })
    }
}

impl Step {
    /// The step as one line of a reproducer.
    pub fn to_line(&self) -> String {
        visible(&serde_json::to_string(self).unwrap_or_default())
    }
}

/// Escapes, in a line of JSON, the characters that an editor or a terminal would hide or act on.
fn visible(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for letter in json.chars() {
        if text::is_invisible(letter) {
            let _ = write!(out, "\\u{:04x}", u32::from(letter));
        } else {
            out.push(letter);
        }
    }
    out
}
