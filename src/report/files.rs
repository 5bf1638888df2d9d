//! Writes a report into a folder, in every format.

use std::fs;
use std::path::{Path, PathBuf};

use super::model::Report;
use super::{html, junit, markdown, sarif, summary};
use crate::corpus;

const NAMES: [&str; 7] = [
    "report.json",
    "report.md",
    "report.html",
    "summary.md",
    "junit.xml",
    "report.sarif",
    "lcov.info",
];

pub fn write(report: &Report, folder: &Path) -> anyhow::Result<()> {
    let contents = [
        serde_json::to_string_pretty(report)? + "\n",
        markdown::render(report),
        html::render(report)?,
        summary::render(report),
        junit::render(report)?,
        format!("{:#}\n", sarif::render(report, folder)),
        report.lcov.clone(),
    ];
    for (name, content) in NAMES.into_iter().zip(contents) {
        // With no lines counted there is no `lcov.info`: its readers refuse an empty one.
        if !content.is_empty() {
            corpus::write_atomically(&folder.join(name), &content)?;
        }
        let _ = fs::remove_file(old(folder, name));
    }
    Ok(())
}

/// Renames the last run's files, so that they cannot pass for those of a run that never starts.
pub fn set_aside(folder: &Path) {
    for name in NAMES {
        let _ = fs::rename(folder.join(name), old(folder, name));
    }
}

fn old(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.old"))
}
