//! What the candidate claims to be: its versions, entry points, transports and protocol revisions.

use std::collections::BTreeSet;

use serde_json::Value;

use super::docs::Docs;
use super::metadata::Metadata;
use super::project::Project;
use crate::protocol::catalog::items;
use crate::protocol::revision::Revision;
use crate::protocol::rules;
use crate::report::checks::{Mismatch, Release};

/// The claims of the files. The settings may still override them.
pub fn release(project: &Project, metadata: &[Metadata], docs: &Docs) -> Release {
    let mut release = Release {
        build: project.build().map(String::from),
        ..Release::default()
    };
    for package in &project.packages {
        let version = package.version.as_deref().unwrap_or("(no fixed version)");
        release
            .packages
            .push(format!("{} {version} in {}", package.name, package.file));
        release.entry_points.extend(
            package
                .programs
                .iter()
                .map(|(name, entry)| format!("{name} = {entry}")),
        );
    }
    let mut transports = BTreeSet::new();
    for Metadata { file, document, .. } in metadata.iter().filter(|file| file.is_manifest) {
        let text = |value: &Value| value.as_str().map(String::from);
        let (name, version) = (text(&document["name"]), text(&document["version"]));
        release.packages.extend(
            name.zip(version)
                .map(|(name, version)| format!("{name} {version} in {file}")),
        );
        release
            .entry_points
            .extend(text(&document["server"]["entry_point"]));
        let local = items(&document["packages"])
            .iter()
            .map(|package| &package["transport"]);
        transports.extend(
            local
                .chain(items(&document["remotes"]))
                .filter_map(|transport| text(&transport["type"])),
        );
    }
    release.claimed_transports = transports.into_iter().collect();
    // In a link, a revision's date only names the page of the specification that is cited.
    let is_claimed = |date: &&str| {
        let mut words = docs
            .pages
            .iter()
            .flat_map(|(_, text)| text.split_whitespace());
        words.any(|word| word.contains(date) && !word.contains('/'))
    };
    release.claimed_revisions = Revision::ALL
        .map(Revision::date)
        .into_iter()
        .filter(is_claimed)
        .map(String::from)
        .collect();
    release
}

/// Metadata that names one of the project's packages with another version.
pub fn stale_versions(project: &Project, metadata: &[Metadata]) -> Vec<Mismatch> {
    // Many a release job fills in the version, over a placeholder such as 0.0.0.
    let is_real = |version: &&str| {
        version.starts_with(|first: char| first.is_ascii_digit()) && !version.starts_with("0.0.0")
    };
    let mut mismatches = Vec::new();
    for file in metadata {
        let entries = items(&file.document["packages"])
            .iter()
            .map(|entry| (&entry["identifier"], &entry["version"]));
        for (name, claimed) in entries.chain([(&file.document["name"], &file.document["version"])])
        {
            let package = project
                .packages
                .iter()
                .find(|package| *name == package.name);
            if let Some(package) = package
                && let Some(actual) = package.version.as_deref().filter(is_real)
                && let Some(claimed) = claimed
                    .as_str()
                    .filter(is_real)
                    .filter(|claimed| *claimed != actual)
            {
                let subject = format!(
                    "{} in {}",
                    package.name,
                    super::files::name_of(file.file.as_ref())
                );
                let title = format!(
                    "{} has another version of {} than {}",
                    file.file, package.name, package.file
                );
                let evidence = format!("{}: {claimed}\n{}: {actual}", file.file, package.file);
                mismatches.push(
                    Mismatch::new(&rules::PARITY_VERSIONS, subject, title)
                        .shown_by(evidence, Some(file.place_of(claimed))),
                );
            }
        }
    }
    mismatches
}
