//! One outcome and one corpus from those of several shards.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::combine;
use super::outcome::Outcome;
use crate::corpus::{self, CorpusError, Reproducer};
use crate::finding::Finding;
use crate::secrets::Redactor;
use crate::triage::identity::is_same_bug;

/// Of two findings of one bug, the one that ranks lower is kept.
fn rank(finding: &Finding) -> impl Ord + use<> {
    let is_flaky = finding.reproduced.times < finding.reproduced.of;
    (
        !finding.has_reproduced(),
        corpus::is_draft(&finding.reproducer),
        is_flaky,
        finding.case.size(),
    )
}

fn was_in_corpus(outcome: &Outcome, finding: &Finding) -> bool {
    outcome
        .past
        .iter()
        .any(|past| past.recorded.id == finding.id)
}

/// The outcomes of shards as one, with each fault once.
pub fn merge(all: Vec<Outcome>) -> Outcome {
    let mut merged = combine::side_by_side(&all);
    // A shard that started late may have replayed what another had just found.
    let new = all.iter().flat_map(|shard| {
        shard
            .findings
            .iter()
            .filter(|one| !was_in_corpus(shard, one))
    });
    let new: HashSet<_> = new.map(|finding| &finding.id).collect();
    merged.past.retain(|past| !new.contains(&past.recorded.id));
    for shard in all {
        if merged.catalogs.is_empty() {
            merged.catalogs = shard.catalogs;
        }
        for mut finding in shard.findings {
            let Some(twin) = merged
                .findings
                .iter_mut()
                .find(|twin| is_same_bug(twin, &finding))
            else {
                merged.findings.push(finding);
                continue;
            };
            if rank(&finding) < rank(twin) {
                std::mem::swap(twin, &mut finding);
            }
            twin.absorb(&finding);
        }
    }
    let is_finished = |finding: &Finding| !corpus::is_draft(&finding.reproducer);
    let finished = merged.findings.iter().filter(|one| is_finished(one));
    let finished: HashSet<_> = finished
        .map(|one| one.violation.symptom().clone())
        .collect();
    merged
        .findings
        .retain(|one| is_finished(one) || !finished.contains(one.violation.symptom()));
    merged
}

/// Gives each finding one file in `folder`. A file that records it already is the one.
pub fn move_into(outcome: &mut Outcome, folder: &Path) -> Result<(), CorpusError> {
    let (present, mut findings) = (
        corpus::read_if_any(folder)?,
        std::mem::take(&mut outcome.findings),
    );
    for finding in &mut findings {
        let is_same = |(_, saved): &&(PathBuf, Reproducer)| saved.case == finding.case;
        let records_it = |entry @ (path, saved): &&(PathBuf, Reproducer)| {
            saved.finding.as_ref().is_some_and(|recorded| {
                let is_as_good = recorded.reproduced.times > 0 && !corpus::is_draft(path);
                recorded.id == finding.id && (is_as_good || is_same(entry))
            })
        };
        let mut homes = present.iter().filter(records_it);
        // Another case under this id may be one that has stopped failing.
        let home = homes
            .clone()
            .find(is_same)
            .or_else(|| homes.next().filter(|_| !was_in_corpus(outcome, finding)));
        if let Some((path, saved)) = home {
            (finding.reproducer, finding.case) = (path.clone(), saved.case.clone());
        } else {
            let is_draft = corpus::is_draft(&finding.reproducer);
            let name = if is_draft {
                corpus::draft_name(&finding.id)
            } else {
                finding.id.clone()
            };
            // It comes from a file, so it is masked already.
            finding.reproducer = corpus::save(
                folder,
                &name,
                &Reproducer::of(finding, &Redactor::default()),
            )?;
        }
        finding.is_saved = true;
    }
    outcome.findings = findings;
    Ok(())
}
