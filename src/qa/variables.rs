//! Environment variables that docs or metadata name otherwise than the source reads them.
//!
//! A library may read one that the source never names, so a finding takes a pair: one that is only published,
//! and a like one that is only read.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::docs::Docs;
use super::files::name_of;
use super::metadata::Metadata;
use super::source::SourceInventory;
use crate::finding::Place;
use crate::protocol::rules;
use crate::report::checks::Mismatch;

const NAME: &str = "([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)";
/// The last words of names that mean the same.
const ENDINGS: [&[&str]; 3] = [
    &["KEY", "TOKEN", "SECRET", "PAT", "APIKEY"],
    &["URL", "URI", "HOST", "ENDPOINT"],
    &["DIR", "FOLDER", "PATH", "DIRECTORY", "ROOT"],
];

static READ: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r#"(?:environ(?:\.get)?|[gG]etenv|LookupEnv|env::var|\benv)[\[(.]\s*["']?{NAME}\b"#
    ))
    .unwrap()
});
static PUBLISHED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r#"\b{NAME}(?:=|`|"\s*[:,\n}}]|\s*\|)"#)).unwrap());

pub fn renamed(source: &SourceInventory, metadata: &[Metadata], docs: &Docs) -> Vec<Mismatch> {
    let reads = source
        .texts
        .iter()
        .flat_map(|text| READ.captures_iter(text));
    let read = BTreeSet::from_iter(reads.filter_map(|found| Some(found.get(1)?.as_str())));
    let of_docs = (
        "the docs".into(),
        Vec::from_iter(docs.pages.iter().map(|it| (&it.0, &it.1))),
    );
    let of_files = metadata
        .iter()
        .map(|it| (name_of(it.file.as_ref()), vec![(&it.file, &it.text)]));
    let mut mismatches = Vec::<Mismatch>::new();
    for (inventory, pages) in of_files.chain([of_docs]) {
        let unpublished = Vec::from_iter(
            read.iter()
                .filter(|name| pages.iter().all(|it| !has_name(it.1, name))),
        );
        for (file, text) in &pages {
            for found in PUBLISHED.captures_iter(text).filter_map(|it| it.get(1)) {
                let (name, subject) = (found.as_str(), format!("{}\n{inventory}", found.as_str()));
                let Some(actual) = unpublished.iter().find(|it| are_alike(name, it)) else {
                    continue;
                };
                if source.texts.iter().any(|it| has_name(it, name))
                    || mismatches.iter().any(|it| it.subject == subject)
                {
                    continue;
                }
                let place = Place {
                    file: String::clone(file),
                    line: text[..found.start()].matches('\n').count() + 1,
                };
                let title =
                    format!("The variable {name} is in {inventory}, and the source reads {actual}");
                let evidence = format!(
                    "{place} names {name}, which the source does not\nthe source reads {actual}, which is not in {inventory}"
                );
                mismatches.push(
                    Mismatch::new(&rules::PARITY_VARIABLES, subject, title)
                        .shown_by(evidence, Some(place)),
                );
            }
        }
    }
    mismatches
}

fn has_name(text: &str, name: &str) -> bool {
    crate::server_files::has_word(text, name)
}

/// They end alike, and start alike or differ only by a prefix. `YOUR_API_KEY` stands for a value.
fn are_alike(published: &str, read: &str) -> bool {
    let [one, other] = [published, read].map(|name| Vec::from_iter(name.split('_')));
    let ends = [&one, &other].map(|words| words[words.len() - 1]);
    let end_alike = ends[0] == ends[1]
        || ENDINGS
            .iter()
            .any(|all| ends.iter().all(|it| all.contains(it)));
    !["YOUR", "MY"].contains(&one[0])
        && end_alike
        && (one[0] == other[0] || one.ends_with(&other) || other.ends_with(&one))
}
