//! `shakedown.toml`, key for key. A key that has a flag is spelled like it.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::clients::Clients;
use super::parse;
use crate::case::property::PropertyDefinition;
use crate::protocol::revision::Revision;
use crate::protocol::rules::{self, Rule, Severity, Trait};
use crate::report::gate::Percent;
use crate::report::gate::Reason;
use crate::text::nearest;

pub const FILE_NAME: &str = "shakedown.toml";

/// Declares a table whose keys may all be left out, and may not be misspelt.
macro_rules! tables {
    ($(pub struct $name:ident $fields:tt)*) => {
        $(#[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub struct $name $fields)*
    };
}

tables! {
    pub struct RootTable {
        #[serde(rename = "format")]
        _format: IgnoredAny,
        pub out: Option<PathBuf>,
        pub corpus: Option<PathBuf>,
        pub target: TargetTable,
        pub tools: ToolsTable,
        pub examples: BTreeMap<String, Vec<serde_json::Map<String, Value>>>,
        pub property: Vec<toml::Spanned<PropertyDefinition>>,
        pub fuzz: FuzzTable,
        pub qa: QaTable,
        pub gate: GateTable,
        pub rules: BTreeMap<RuleId, RuleOverride>,
    }

    pub struct TargetTable {
        pub command: Option<CommandWords>,
        pub server: Option<String>,
        pub mcp_config: Option<PathBuf>,
        pub url: Option<String>,
        pub header: Vec<String>,
        pub bearer_env: Option<String>,
        pub other_bearer_env: Option<String>,
        pub ca_cert: Option<PathBuf>,
        pub allow_remote: bool,
        #[serde(deserialize_with = "rate")]
        pub rate: Option<f64>,
        pub restart_command: Option<String>,
        pub foreign_token_env: Option<String>,
        pub weak_token_env: Option<String>,
        pub auth_origin: Vec<String>,
        pub env: Vec<String>,
        pub secret: Vec<String>,
        #[serde(deserialize_with = "duration")]
        pub timeout: Option<Duration>,
        #[serde(deserialize_with = "duration")]
        pub start_timeout: Option<Duration>,
        #[serde(deserialize_with = "size")]
        pub memory: Option<usize>,
        pub allow_write: Vec<PathBuf>,
        pub allow_read: Vec<PathBuf>,
        pub allow_net: bool,
        pub service: Vec<String>,
        pub service_port: Vec<u16>,
        pub upstream: Vec<PathBuf>,
        pub sandbox: Option<SandboxMode>,
        pub protocol: Option<Revision>,
        #[serde(deserialize_with = "frame_size")]
        pub frame_limit: Option<usize>,
        pub setup: Option<String>,
        pub reset: Option<String>,
    }

    pub struct ToolsTable {
        pub include: Vec<String>,
        pub skip: Vec<String>,
        pub unconfined: Vec<String>,
        /// By a pattern for tools.
        pub skip_properties: BTreeMap<String, Vec<InferredRule>>,
    }

    pub struct FuzzTable {
        #[serde(deserialize_with = "duration")]
        pub time: Option<Duration>,
        pub cases: Option<NonZeroU64>,
        #[serde(deserialize_with = "duration")]
        pub deadline: Option<Duration>,
        pub seed: Option<u64>,
        pub jobs: Option<NonZeroUsize>,
        pub inputs: Option<PathBuf>,
        pub fail_fast: bool,
        pub coverage: Option<CoverageMode>,
        #[serde(deserialize_with = "frame_size")]
        pub max_frame: Option<usize>,
        #[serde(deserialize_with = "duration")]
        pub shrink_time: Option<Duration>,
    }

    pub struct QaTable {
        pub source: Vec<PathBuf>,
        pub metadata: Vec<PathBuf>,
        pub docs: Vec<PathBuf>,
        pub build: Option<String>,
        pub test: Vec<String>,
        pub regenerate: Option<String>,
        pub install: Option<String>,
        pub installed: Option<CommandWords>,
        pub revisions: Vec<Revision>,
        pub failing_call: Option<FailingCall>,
    }

    pub struct GateTable {
        pub fail_on: Option<Severity>,
        pub min_working: Option<Percent>,
        pub baseline: Option<PathBuf>,
        pub client: Vec<Clients>,
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    Auto,
    Required,
    Off,
}

#[derive(Clone, Copy, Deserialize, PartialEq, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum CoverageMode {
    Auto,
    Off,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FailingCall {
    pub tool: String,
    #[serde(default)]
    pub arguments: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleOverride {
    pub severity: RuleSeverity,
    pub reason: Reason,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleSeverity {
    Note,
    Low,
    Medium,
    High,
    Critical,
}

impl From<RuleSeverity> for Option<Severity> {
    fn from(severity: RuleSeverity) -> Self {
        match severity {
            RuleSeverity::Note => None,
            RuleSeverity::Low => Some(Severity::Low),
            RuleSeverity::Medium => Some(Severity::Medium),
            RuleSeverity::High => Some(Severity::High),
            RuleSeverity::Critical => Some(Severity::Critical),
        }
    }
}

/// The id of a rule that can give findings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleId(pub &'static str);

impl<'de> Deserialize<'de> for RuleId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        if let Some((retired, _)) = rules::RETIRED.iter().find(|(retired, _)| *retired == id) {
            return Ok(Self(retired));
        }
        match rules::all().find(|rule| rule.id == id) {
            Some(Rule {
                level: rules::Level::May,
                ..
            }) => Err(Error::custom(format!(
                "rule {id} only ever gives notes, so there is nothing to override"
            ))),
            Some(rule) => Ok(Self(rule.id)),
            None => {
                let guess = nearest(&id, rules::all().map(|rule| rule.id));
                Err(Error::custom(format!(
                    "unknown rule `{id}`; did you mean `{guess}`? `shakedown rules` lists them"
                )))
            }
        }
    }
}

/// The id of a property that is inferred.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct InferredRule(pub String);

impl TryFrom<String> for InferredRule {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let all = || {
            rules::all()
                .filter(|it| it.is(Trait::Inferred))
                .map(|it| it.id)
        };
        let unknown = || {
            format!(
                "no inferred property is called `{id}`; did you mean `{}`",
                nearest(&id, all())
            )
        };
        all()
            .find(|known| *known == id)
            .map(|id| Self(id.into()))
            .ok_or_else(unknown)
    }
}

/// A command: a list of words, or one string that is split as a shell would.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct CommandWords(pub Vec<String>);

impl TryFrom<Value> for CommandWords {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let words = match value {
            Value::String(line) => shlex::split(&line),
            list => serde_json::from_value(list).ok(),
        };
        let words = words.filter(|words: &Vec<String>| !words.is_empty());
        words
            .map(Self)
            .ok_or(r#"write a command as "node server.js" or ["node", "server.js"]"#)
    }
}

/// A value that is written as on the command line.
fn spelled<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let text = match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        other => other.to_string(),
    };
    parse(&text).map(Some).map_err(Error::custom)
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    spelled(deserializer, parse::duration)
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    spelled(deserializer, parse::size)
}

fn frame_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    spelled(deserializer, parse::frame_size)
}

fn rate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    spelled(deserializer, parse::rate)
}
