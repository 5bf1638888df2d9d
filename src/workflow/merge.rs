//! One report and one corpus from those of several shards.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use ignore::WalkBuilder;

use super::lock::lock;
use crate::campaign::merge;
use crate::campaign::state::{self, About};
use crate::corpus::inputs::{self, Inputs};
use crate::finding::Gap;
use crate::options::{Options, shard};
use crate::report::checks::Checks;
use crate::report::terminal::mention;
use crate::report::{self, Context, Report};
use crate::secrets::Redactor;
use crate::text::{counted, one_line};

/// How far below a named folder the runs' own folders may lie.
const DEEPEST: usize = 5;

pub fn run(options: &Options, folders: &[PathBuf]) -> anyhow::Result<Report> {
    let (out, corpus) = (&options.out, &options.corpus);
    let (states, mut input_folders) = gather(folders)?;
    let mut runs = states
        .iter()
        .map(|path| state::read(path))
        .collect::<Result<Vec<_>, _>>()?;
    // The folder that holds the shards' may also hold the state of an earlier run that had none.
    if runs.iter().any(|(about, _)| about.shard.1 > 1) {
        runs.retain(|(about, _)| about.shard.1 > 1);
    }
    let mut seen = HashSet::new();
    runs.retain(|(about, _)| seen.insert((about.key.clone(), about.seed, about.spent_ms)));
    runs.sort_by_key(|(about, _)| about.shard);
    let (shards, outcomes): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
    let _lock = lock(out)?;

    let gaps = gaps(&shards);
    gaps.iter()
        .for_each(|gap| mention(one_line(&format!("warning: {gap}"))));
    let mut outcome = merge::merge(outcomes);
    outcome.was_interrupted = shards.iter().any(|shard| !shard.finished);
    merge::move_into(&mut outcome, corpus)?;
    input_folders.extend(shards.iter().map(|shard| PathBuf::from(&shard.inputs)));
    let mut inputs = Inputs::at(options.inputs(&None));
    for folder in input_folders {
        Inputs::at(folder)
            .take_new()
            .into_iter()
            .try_for_each(|case| inputs.put(case))?;
    }
    inputs.trim();

    let mut checks = Checks::of_shards(&shards, false);
    checks.gaps.splice(..0, gaps);
    checks.is_merged = true;
    let first = &shards[0];
    let context = Context {
        candidate: first.candidate.clone(),
        transport: first.transport.clone().leak(),
        command: first.command.clone(),
        target: first.target.clone(),
        seed: first.seed,
        is_sandboxed: shards.iter().all(|shard| shard.sandboxed),
        checks,
        gate: options.gate.clone(),
        start_advice: Vec::new(),
        // The states were masked when they were written.
        redactor: Redactor::default(),
    };
    let report = Report::new(&outcome, &context);
    report::write(&report, out)?;
    mention(one_line(&format!(
        "merged {}; {} has {} and {}",
        counted(shards.len(), "run"),
        corpus.display(),
        counted(outcome.findings.len(), "finding"),
        counted(inputs.list().len(), "input")
    )));
    report::ending::print(&report, out);
    Ok(report)
}

/// The state files, and the folders of inputs, at or below `folders`.
fn gather(folders: &[PathBuf]) -> anyhow::Result<(Vec<PathBuf>, BTreeSet<PathBuf>)> {
    let (mut states, mut input_folders) = (Vec::new(), BTreeSet::new());
    for folder in folders {
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false)
            .max_depth(Some(DEEPEST))
            .sort_by_file_path(Path::cmp);
        let before = states.len() + input_folders.len();
        for entry in walk.build().flatten() {
            if entry.file_name() == state::FILE_NAME {
                states.push(entry.into_path());
            } else if entry.file_name() == inputs::FOLDER {
                input_folders.insert(entry.into_path());
            }
        }
        ensure!(
            states.len() + input_folders.len() > before,
            "there is no {} in or below {}; name the --out folder of a `shakedown fuzz`",
            state::FILE_NAME,
            folder.display()
        );
    }
    ensure!(
        !states.is_empty(),
        "there is no {} there; name the --out folders of the runs too",
        state::FILE_NAME
    );
    Ok((states, input_folders))
}

/// The ways in which these runs fall short of one whole campaign.
fn gaps(shards: &[About]) -> Vec<Gap> {
    let count = shards.iter().map(|about| about.shard.1).max().unwrap_or(1);
    let numbers: Vec<_> = (1..=count.min(shard::MOST_SHARDS))
        .filter(|number| shards.iter().all(|about| about.shard != (*number, count)))
        .collect();
    let mut gaps = Vec::new();
    if !numbers.is_empty() {
        gaps.push(Gap::ShardsMissing { numbers, count });
    }
    for about in shards.iter().filter(|about| !about.finished) {
        let (number, count) = about.shard;
        gaps.push(Gap::ShardUnfinished { number, count });
    }
    let commits: BTreeSet<_> = shards.iter().map(|about| about.candidate.clone()).collect();
    if commits.len() > 1 {
        gaps.push(Gap::DifferentCommits(Vec::from_iter(commits)));
    }
    gaps
}
