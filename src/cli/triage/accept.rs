//! `shakedown triage accept`: adds findings to the baseline, and leaves the rest of the file as it is.

use std::fs;
use std::process::ExitCode;

use anyhow::{anyhow, ensure};

use super::docket::DocketArgs;
use crate::cli::gate::Baseline;
use crate::cli::toml_file::FORMAT;
use crate::corpus;
use crate::report::gate::Reason;
use crate::report::terminal::say;
use crate::text::{clip, one_line};
use crate::text_file::read_text;

/// Put findings in the baseline: they are still reported, but fail no job.
#[derive(clap::Args)]
pub struct Args {
    /// The id of a finding, or enough of it
    #[arg(value_name = "ID", required = true)]
    findings: Vec<String>,
    /// Why it is accepted, for whoever reads the baseline next
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    docket: DocketArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let reason = Reason::try_from(args.reason).map_err(|problem| anyhow!(problem))?;
    let docket = args.docket.open()?;
    let dossiers = args.findings.iter().map(|name| docket.find(name));
    let dossiers = dossiers.collect::<Result<Vec<_>, _>>()?;
    // Through a link, it is the file behind it that changes.
    let path = docket
        .baseline
        .canonicalize()
        .unwrap_or(docket.baseline.clone());
    let mut text = if path.exists() {
        read_text(&path)?
    } else {
        format!("format = {FORMAT}\n")
    };
    let (shown, mut said) = (docket.baseline.display(), Vec::new());
    for dossier in dossiers {
        let id = &dossier.id;
        let baseline: Baseline = toml::from_str(&text)?;
        if let Some(entry) = baseline.accepted.iter().find(|entry| entry.id == *id) {
            said.push(format!(
                "{id} is in {shown} already, with the reason: {}",
                entry.reason.0
            ));
            continue;
        }
        text = format!(
            "{}\n\n# {}\n[[accepted]]\nid = {}\nreason = {}\n",
            text.trim_end(),
            one_line(&clip(&dossier.title, 110)),
            toml::Value::from(id.as_str()),
            toml::Value::from(reason.0.as_str())
        );
        ensure!(
            toml::from_str::<Baseline>(&text).is_ok(),
            "{shown} has `accepted` as one list, which cannot be added to; write its entries as [[accepted]] tables"
        );
        said.push(format!("accepted {id} in {shown}"));
    }
    if fs::read(&path).is_ok_and(|old| old.contains(&b'\r')) {
        text = text.replace('\n', "\r\n");
    }
    corpus::write_atomically(&path, &text)?;
    said.iter().for_each(|line| say(one_line(line)));
    Ok(ExitCode::SUCCESS)
}
