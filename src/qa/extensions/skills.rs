//! The Skills extension: a host checks each file of a skill against its entry, and loads none that differs.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Client;
use crate::case::Step;
use crate::exec::Halt;
use crate::protocol::catalog::items;
use crate::protocol::code::INVALID_PARAMS;
use crate::protocol::messages::INVENTED;
use crate::protocol::rules::{self, Severity};
use crate::report::checks::Mismatch;
use crate::text::clip;

const EXTENSION: &str = "io.modelcontextprotocol/skills";
const MAIN_FILE: &str = "/SKILL.md";
/// What every host has to take of one skill.
const MOST_FILES: usize = 512;
const MOST_BYTES: u64 = 16 << 20;
const MOST_SKILLS: usize = 200;

pub(super) fn check(client: &mut Client) -> Result<Vec<Mismatch>, Halt> {
    let catalog = client.catalog;
    let Some(declared) = catalog.capabilities["extensions"].get(EXTENSION) else {
        return Ok(Vec::new());
    };
    let mut problems = Vec::new();
    if !catalog.declares("resources") {
        problems
            .push("it does not declare resources, through which a skill's files are read".into());
    }
    let pages = client
        .play(Step::list("skills/list"))?
        .unwrap_or_else(|error| {
            problems.push(format!("skills/list gives {error}"));
            Vec::new()
        });
    if pages.iter().any(|page| !page["skills"].is_array()) {
        problems.push("skills/list gives no array of skills".into());
    }
    problems.extend(
        pages
            .first()
            .and_then(|page| missing_hints(client, "skills/list", page)),
    );
    let unknown = client.ask("skills/get", &format!("skill://{INVENTED}{MAIN_FILE}"))?;
    if !unknown
        .as_ref()
        .is_err_and(|error| error["code"] == INVALID_PARAMS)
    {
        let got = unknown.unwrap_or_else(|error| error);
        problems.push(format!(
            "skills/get of an unknown skill gives {got}, and not error {INVALID_PARAMS}"
        ));
    }
    let mut all = Vec::from_iter(mismatch(
        EXTENSION,
        "The server does not keep to the Skills extension",
        problems,
    ));
    for entry in pages
        .iter()
        .flat_map(|page| items(&page["skills"]))
        .take(MOST_SKILLS)
    {
        let uri = entry["uri"].as_str().unwrap_or_default();
        let title = format!("The skill {}", clip(uri, 200));
        let mut problems = problems_of_entry(entry);
        if problems.is_empty() {
            problems = problems_of_serving(client, entry, declared["directoryRead"] == true)?;
        }
        all.extend(mismatch(
            uri,
            &format!("{title} is not as the Skills extension demands"),
            problems,
        ));
        let files = items(&entry["resources"]);
        let bytes = files
            .iter()
            .filter_map(|it| it["size"].as_u64())
            .fold(0, u64::saturating_add);
        if files.len() > MOST_FILES || bytes > MOST_BYTES {
            let words = format!(
                "it has {} files of {bytes} bytes; a host need take only {MOST_FILES}, of {MOST_BYTES}",
                files.len()
            );
            let large = mismatch(
                &format!("size of {uri}"),
                &format!("{title} is too large for some hosts"),
                vec![words],
            );
            all.extend(large.map(|it| Mismatch {
                severity: Some(Severity::Low),
                ..it
            }));
        }
    }
    Ok(all)
}

fn mismatch(subject: &str, title: &str, problems: Vec<String>) -> Option<Mismatch> {
    let lines = Vec::from_iter(problems.iter().take(8).map(|it| clip(it, 300)));
    let mismatch = Mismatch::new(&rules::SKILL_SERVED, subject, title);
    (!lines.is_empty()).then(|| mismatch.shown_by(lines.join("\n"), None))
}

/// Earlier revisions have no hints for caches.
fn missing_hints(client: &Client, method: &str, result: &Value) -> Option<String> {
    let has_both = result["ttlMs"].is_number() && result["cacheScope"].is_string();
    (client.catalog.revision.is_stateless() && !has_both)
        .then(|| format!("{method} gives no ttlMs and cacheScope"))
}

fn problems_of_entry(entry: &Value) -> Vec<String> {
    let (uri, front) = (
        entry["uri"].as_str().unwrap_or_default(),
        &entry["frontmatter"],
    );
    let Some(root) = uri.strip_suffix(MAIN_FILE) else {
        return vec![format!("its uri does not end in {MAIN_FILE}")];
    };
    let name = front["name"].as_str().unwrap_or_default();
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|it| it.is_alphanumeric() && !it.is_uppercase())
    };
    let (mut seen, files) = (HashSet::new(), items(&entry["resources"]));
    let mut uris = files
        .iter()
        .map(|it| it["uri"].as_str().unwrap_or_default());
    let is_inside = |file: &str| {
        file.strip_prefix(root)
            .is_some_and(|it| it.starts_with('/'))
    };
    let demands = [
        (
            root.rsplit('/').next() == Some(name),
            "the last segment of its path is not the name in its frontmatter",
        ),
        (
            name.split('-').all(is_word) && name.chars().count() <= 64,
            "its name is not up to 64 lower-case letters and digits, with single hyphens between",
        ),
        (
            front["description"]
                .as_str()
                .is_some_and(|it| !it.is_empty()),
            "its frontmatter has no description",
        ),
        (
            entry["resources"] == "dynamic" || uris.clone().any(|it| it == uri),
            "its resources are not \"dynamic\", and do not list its SKILL.md",
        ),
        (
            uris.all(|it| is_inside(it) && seen.insert(it)),
            "its resources list a file twice, or one outside its folder",
        ),
    ];
    let broken = demands.into_iter().filter(|(holds, _)| !holds);
    broken.map(|(_, words)| words.into()).collect()
}

fn problems_of_serving(
    client: &mut Client,
    entry: &Value,
    reads_folders: bool,
) -> Result<Vec<String>, Halt> {
    let (uri, mut problems) = (entry["uri"].as_str().unwrap_or_default(), Vec::new());
    if crate::generate::is_on_real_host(uri) {
        return Ok(problems);
    }
    match client.ask("skills/get", uri)? {
        Ok(result) if result["skill"]["uri"] == uri => {
            problems.extend(missing_hints(client, "skills/get", &result))
        }
        Ok(other) | Err(other) => problems.push(format!("skills/get gives {other}")),
    }
    if reads_folders
        && let Err(error) =
            client.ask("resources/directory/read", uri.trim_end_matches(MAIN_FILE))?
    {
        problems.push(format!(
            "directoryRead is declared, and resources/directory/read gives {error}"
        ));
    }
    let files = items(&entry["resources"]).iter().take(MOST_FILES);
    let only_main = files.clone().next().is_none().then_some(entry);
    for file in files.chain(only_main) {
        let own = file["uri"].as_str().unwrap_or_default();
        let bytes = match client.read(own)? {
            Some(Ok(content)) => match content["text"].as_str() {
                Some(text) => text.into(),
                None => STANDARD
                    .decode(content["blob"].as_str().unwrap_or_default())
                    .unwrap_or_default(),
            },
            failed => {
                problems.extend(
                    failed
                        .and_then(Result::err)
                        .map(|why| format!("{own}: {why}")),
                );
                continue;
            }
        };
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&bytes)));
        if only_main.is_none() && (file["digest"] != digest || file["size"] != bytes.len()) {
            let (size, listed) = (&file["size"], &file["digest"]);
            problems.push(format!(
                "{own} has {} bytes and {digest}, and its entry says {size} and {listed}",
                bytes.len()
            ));
        }
        if own == uri && frontmatter_of(&bytes).as_ref() != Some(&entry["frontmatter"]) {
            problems.push("the frontmatter of its entry is not that of its SKILL.md".into());
        }
    }
    Ok(problems)
}

fn frontmatter_of(file: &[u8]) -> Option<Value> {
    let text = encoding_rs::UTF_8.decode(file).0;
    let (yaml, _) = text.strip_prefix("---")?.split_once("\n---")?;
    yaml_serde::from_str(&format!("{yaml}\n")).ok()
}
