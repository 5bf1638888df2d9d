//! What the candidate claims to be: its versions, entry points, transports and protocol revisions.

use std::collections::BTreeSet;

use serde_json::Value;

use super::docs::Docs;
use super::metadata::Metadata;
use super::project::Project;
use super::source::SourceInventory;
use crate::protocol::catalog::{Catalog, items};
use crate::protocol::revision::Revision;
use crate::protocol::rules;
use crate::report::checks::{Mismatch, Release};
use crate::text_file::{read_json, read_text};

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

/// Many a release job fills in the version, over a placeholder such as 0.0.0.
fn is_real(version: &&str) -> bool {
    version.starts_with(|first: char| first.is_ascii_digit()) && !version.starts_with("0.0.0")
}

/// A version that the source does not have is the SDK's own, or was read from the installed package.
pub fn stale_server_version(
    project: &Project,
    catalog: &Catalog,
    source: &SourceInventory,
) -> Option<Mismatch> {
    let given = catalog.server_info["version"]
        .as_str()
        .filter(|it| is_real(it) && it.contains('.'))?;
    let mut versions = (project.packages.iter())
        .filter_map(|it| Some((it.file, it.version.as_deref().filter(is_real)?)));
    let (file, actual) = versions
        .clone()
        .next()
        .filter(|_| versions.all(|it| it.1 != given))?;
    let literals = ['"', '\''].map(|quote| format!("{quote}{given}{quote}"));
    source
        .texts
        .iter()
        .find(|text| literals.iter().any(|it| text.contains(it)))?;
    let title = format!("The running server gives another version than {file}");
    let evidence = format!("serverInfo: {given}\n{file}: {actual}");
    Some(Mismatch::new(&rules::PARITY_VERSIONS, "serverInfo", title).shown_by(evidence, None))
}

/// The packages of the project that a `server.json` lists, and that do not name its server.
pub fn unowned_packages(project: &Project, metadata: &[Metadata]) -> Vec<Mismatch> {
    let mut mismatches = Vec::new();
    for (file, name) in metadata
        .iter()
        .filter_map(|it| Some((it, it.document["name"].as_str()?)))
    {
        for entry in items(&file.document["packages"]) {
            let Some(package) = project
                .packages
                .iter()
                .find(|it| entry["identifier"] == it.name)
            else {
                continue;
            };
            let lack = match (entry["registryType"].as_str(), package.file) {
                (Some("npm"), "package.json") => {
                    let manifest = read_json(&project.root.join(package.file)).unwrap_or_default();
                    (manifest["mcpName"] != name)
                        .then(|| format!("package.json needs \"mcpName\": \"{name}\""))
                }
                (Some("pypi"), "pyproject.toml") => {
                    let readme = read_text(
                        &project
                            .root
                            .join(package.readme.as_deref().unwrap_or("README.md")),
                    );
                    let mark = format!("mcp-name: {name}");
                    (!readme.is_ok_and(|it| it.contains(&mark)))
                        .then(|| format!("the package's README needs `{mark}`"))
                }
                _ => None,
            };
            let title = format!(
                "The MCP Registry would refuse {}: {} does not name the server",
                file.file, package.name
            );
            let mismatch = Mismatch::new(&rules::REGISTRY_OWNER_NAMED, &package.name, title);
            mismatches.extend(
                lack.map(|words| mismatch.shown_by(words, Some(file.place_of(&package.name)))),
            );
        }
    }
    mismatches
}
