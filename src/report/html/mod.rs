//! `report.html`: one file that works offline. Its policy lets it load nothing, and run only its own script.

mod plot;
mod trust;

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use sha2::{Digest, Sha256};

use super::model::Report;
use crate::text::one_line;

const PAGE: &str = include_str!("page.html.jinja");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn render(report: &Report) -> anyhow::Result<String> {
    let mut templates = Environment::new();
    templates.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => {
            minijinja::escape_formatter(out, state, &visible(text).into())
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    templates.add_filter("grouped", plot::grouped);
    templates.add_filter("clock", plot::clock);
    // The name's ending is what turns escaping on.
    templates.add_template("report.html", PAGE)?;

    let mut findings: Vec<_> = report.findings.iter().collect();
    findings.sort_by_key(|finding| (finding.faulty_sdk().is_some(), finding.status));
    let mut statuses = BTreeMap::new();
    let present = findings.iter().map(|finding| finding.status);
    for status in present.chain(report.absent.iter().map(|absent| absent.status)) {
        *statuses.entry(status).or_insert(0) += 1;
    }
    let mut blamed = BTreeMap::new();
    for tool in findings
        .iter()
        .filter(|finding| finding.faulty_sdk().is_none())
        .flat_map(|finding| &finding.tools)
    {
        *blamed.entry(tool).or_insert(0) += 1;
    }
    let findings: Vec<_> = findings
        .iter()
        .map(|finding| {
            let evidence = finding.further_evidence();
            (
                finding,
                finding.step_lines.join("\n"),
                finding.reproduction(),
                evidence,
            )
        })
        .collect();
    let tools = (report.stats.tools.iter()).map(|(name, tool)| (name, tool, tool.lines_reached()));
    // A browser hashes the script with its line ends as `\n`, however it was checked out.
    let script = SCRIPT.replace("\r\n", "\n");
    Ok(templates.get_template("report.html")?.render(context! {
        report => Serde(report),
        findings => Serde(findings),
        sdk => report.findings_apart().1.first().and_then(|finding| finding.faulty_sdk()),
        own_count => report.findings_apart().0.len(),
        tools => Serde(Vec::from_iter(tools)),
        clients => report.clients.as_ref().map(|clients| Value::from(Serde(clients.rows()))),
        list_cost => report.clients.as_ref().map(|clients| clients.list_cost()),
        properties => Serde(super::properties::rows(&report.properties)),
        of_change => report.comparison.as_ref().map(|it| super::comparison::sentences(it, report)),
        trust => Serde(trust::of(report)),
        short_reason => &report.short_reason,
        gap_count => report.own_gaps.len(),
        unreached => Serde(&report.unreached),
        blamed_tools => Serde(BTreeSet::from_iter(report.findings.iter().flat_map(|it| &it.tools))),
        blamed => Serde(blamed),
        statuses => Serde(Vec::from_iter(statuses)),
        plots => Serde(plot::all(report)),
        benchmark => report.benchmark.as_ref().map(|figures| figures.plain().join("\n")),
        remarks => report.gate_remarks(),
        layout => report.campaign.as_ref().map(|campaign| campaign.summary()),
        style => Value::from_safe_string(STYLE.into()),
        script_hash => STANDARD.encode(Sha256::digest(&script)),
        script => Value::from_safe_string(script),
    })?)
}

/// Keeps the lines of `text`, and spells out whatever else would steer the display.
fn visible(text: &str) -> String {
    let lines = text
        .split('\n')
        .map(|line| one_line(&line.replace('\t', "    ")));
    lines.collect::<Vec<_>>().join("\n")
}
