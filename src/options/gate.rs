//! The flags and the baseline that decide which findings fail a job.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::layered::Options;
use super::toml_file;
use crate::protocol::rules::Severity;
use crate::report::gate::{Accepted, Gate, Override, Percent};

pub const USUAL_BASELINE: &str = "shakedown-baseline.toml";

/// The part that judges one finding.
#[derive(clap::Args, Default)]
pub struct FindingGateArgs {
    /// The least severity that gives exit status 1; the verdict stays as it is [default: medium]
    #[arg(long, value_name = "SEVERITY", value_parser = severity(), help_heading = "Gate")]
    fail_on: Option<Severity>,
    /// Findings that are accepted, and so fail no job [default: shakedown-baseline.toml, if there is one]
    #[arg(long, value_name = "FILE", help_heading = "Gate")]
    baseline: Option<PathBuf>,
}

#[derive(clap::Args, Default)]
pub struct GateArgs {
    #[command(flatten)]
    findings: FindingGateArgs,
    /// A run in which a smaller share of the tools worked is no PASS, and exits with status 2 [default: 50%]
    #[arg(long, value_name = "SHARE", value_parser = |text: &str| Percent::try_from(text.to_owned()), help_heading = "Gate")]
    min_working: Option<Percent>,
    #[arg(skip)]
    expects_findings: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Baseline {
    #[serde(rename = "format")]
    _format: IgnoredAny,
    pub accepted: Vec<Accepted>,
}

fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(["low", "medium", "high", "critical"])
        .try_map(|name| serde_json::from_value(name.into()))
}

impl GateArgs {
    pub fn for_demo() -> Self {
        Self {
            expects_findings: true,
            ..Self::default()
        }
    }

    pub fn read(&self, options: &Options) -> anyhow::Result<Gate> {
        let min_working = self.min_working.or(options.config.gate.min_working);
        Ok(Gate {
            min_working: min_working.unwrap_or(Gate::DEFAULT_MIN_WORKING),
            expects_findings: self.expects_findings,
            ..self.findings.read(options)?
        })
    }
}

impl FindingGateArgs {
    pub fn read(&self, options: &Options) -> anyhow::Result<Gate> {
        let config = &options.config;
        let usual = Some(options.path(USUAL_BASELINE.as_ref()))
            .filter(|file| options.reads_usual_files && file.exists());
        let file = self
            .baseline
            .clone()
            .or(config
                .gate
                .baseline
                .as_deref()
                .map(|file| options.path(file)))
            .or(usual);
        let baseline: Baseline = file
            .as_deref()
            .map(toml_file::read)
            .transpose()?
            .unwrap_or_default();
        let overrides = config.rules.iter().map(|(id, changed)| Override {
            check: id.0,
            severity: changed.severity.into(),
            reason: changed.reason.clone(),
        });
        Ok(Gate {
            fail_on: self
                .fail_on
                .or(config.gate.fail_on)
                .unwrap_or(Gate::DEFAULT_FAIL_ON),
            baseline: file.map(|file| file.to_string_lossy().into()),
            accepted: baseline.accepted,
            overrides: overrides.collect(),
            ..Gate::default()
        })
    }
}
