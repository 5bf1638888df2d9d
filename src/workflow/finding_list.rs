//! Every finding that the last report or the corpus knows of, as `triage` and `export` see them.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use serde::Deserialize;

use super::start_advice::explained;
use crate::corpus::{self, Reproducer};
use crate::error::RunError;
use crate::options::{Baseline, FindingListArgs, Options, USUAL_BASELINE, toml_file};
use crate::report::gate::Accepted;
use crate::report::{FORMAT_VERSION, ReportedFinding, shell_word};
use crate::signals;
use crate::text_file::read_json;
use crate::triage::Replayer;

/// The part of `report.json` that triage reads.
#[derive(Deserialize)]
pub struct LastRun {
    pub verdict: String,
    pub candidate: String,
    pub transport: String,
    /// The flags that named the server. They are shown and exported, never run: a report may come from anywhere.
    #[serde(default)]
    pub target: String,
    pub interrupted: bool,
    pub campaign: Option<LastCampaign>,
    findings: Vec<ReportedFinding>,
    #[serde(default)]
    unconfirmed: Vec<ReportedFinding>,
    #[serde(default)]
    absent: Vec<ReportedFinding>,
    #[serde(default)]
    stats: serde_json::Value,
}

impl LastRun {
    pub fn is_read_only(&self, tool: &str) -> bool {
        self.stats["tools"][tool]["read_only"] == true
    }
}

#[derive(Deserialize)]
pub struct LastCampaign {
    pub running: bool,
}

pub struct FindingList {
    pub options: Options,
    /// Whether the command line itself names a server.
    pub is_server_given: bool,
    pub last_run: Option<LastRun>,
    pub findings: Vec<ReportedFinding>,
    pub baseline: PathBuf,
    pub accepted: Vec<Accepted>,
    /// The flags that lead another verb to the same folders.
    pub folder_words: String,
}

impl FindingList {
    pub fn open(args: &FindingListArgs) -> anyhow::Result<Self> {
        let options = args.server.read()?.with_folders(&args.out, &args.corpus);
        let (out, corpus) = (&options.out, &options.corpus);
        let mut last_run = read_report(&out.join("report.json"))?;
        let mut findings = Vec::new();
        if let Some(run) = &mut last_run {
            for list in [&mut run.findings, &mut run.unconfirmed, &mut run.absent] {
                findings.append(list);
            }
        }
        for path in findings
            .iter_mut()
            .filter_map(|finding| finding.reproducer.as_mut())
        {
            // A report from another machine has that machine's paths.
            let here = corpus.join(path.file_name().unwrap_or_default());
            if here.exists() && (args.corpus.is_some() || !path.exists()) {
                *path = here;
            }
        }
        // A run with a corpus of its own has nothing to do with the usual one.
        let is_elsewhere = |path: &PathBuf| {
            path.exists()
                && path.parent().map(Path::canonicalize).and_then(Result::ok)
                    != corpus.canonicalize().ok()
        };
        let mut files = findings
            .iter()
            .filter_map(|finding| finding.reproducer.as_ref());
        if args.corpus.is_some() || !files.any(is_elsewhere) {
            for (path, reproducer) in corpus::read_if_any(corpus)? {
                let recorded = reproducer.finding.iter();
                let mut unlisted =
                    recorded.filter(|new| findings.iter().all(|known| !known.has_id(&new.id)));
                let finding = unlisted
                    .next()
                    .map(|recorded| ReportedFinding::of_file(&path, recorded));
                findings.extend(finding);
            }
        }
        let in_file = options.config.gate.baseline.as_deref();
        let usual = options.path(in_file.unwrap_or(USUAL_BASELINE.as_ref()));
        let baseline = args.baseline.clone().unwrap_or(usual);
        let is_read = baseline.exists() && (args.baseline.is_some() || !args.server.no_config);
        let accepted = is_read
            .then(|| toml_file::read::<Baseline>(&baseline))
            .transpose()?;
        let flags = [
            ("--out", &args.out),
            ("--corpus", &args.corpus),
            ("--baseline", &args.baseline),
        ];
        let word = |(flag, path): (&str, &Option<PathBuf>)| {
            Some(format!(
                " {flag} {}",
                shell_word(&path.as_ref()?.to_string_lossy())
            ))
        };
        let mut list = Self {
            is_server_given: args.server.names_server(),
            folder_words: flags.into_iter().filter_map(word).collect(),
            accepted: accepted.unwrap_or_default().accepted,
            options,
            last_run,
            findings,
            baseline,
        };
        list.put_in_order();
        Ok(list)
    }

    /// Applies the baseline, and puts first what wants attention most.
    pub fn put_in_order(&mut self) {
        for finding in &mut self.findings {
            let entry = self.accepted.iter().find(|entry| finding.has_id(&entry.id));
            finding.note_baseline(entry.map(|entry| entry.reason.0.as_str()));
        }
        let rank = |one: &ReportedFinding| {
            (
                one.status,
                one.faulty_sdk().is_some(),
                std::cmp::Reverse(one.severity),
                one.id.clone(),
            )
        };
        self.findings.sort_by_key(rank);
    }

    pub fn ensure_not_empty(&self) -> anyhow::Result<()> {
        let (out, corpus) = (&self.options.out, &self.options.corpus);
        ensure!(
            self.last_run.is_some() || !self.findings.is_empty(),
            "there is no report in {} and no finding in {}; run `shakedown fuzz` first, or name the folders with --out and --corpus",
            out.display(),
            corpus.display()
        );
        Ok(())
    }

    /// By its id, by any part of its id that no other has, or by the path of its reproducer.
    pub fn find(&self, name: &str) -> anyhow::Result<ReportedFinding> {
        let with_id = |id: &str| {
            self.findings
                .iter()
                .find(|finding| finding.has_id(id))
                .cloned()
        };
        if let Some(exact) = with_id(name) {
            return Ok(exact);
        }
        if Path::new(name).is_file() {
            let recorded = corpus::read(name.as_ref())?.finding.with_context(|| {
                format!(
                    "{name} records no failure; `shakedown minimize` adds the one that it shows"
                )
            })?;
            let finding = with_id(&recorded.id)
                .unwrap_or_else(|| ReportedFinding::of_file(name.as_ref(), &recorded));
            let reproducer = Some(name.into());
            return Ok(ReportedFinding {
                reproducer,
                ..finding
            });
        }
        self.ensure_not_empty()?;
        let alike: Vec<_> = self
            .findings
            .iter()
            .filter(|one| one.id.contains(name))
            .collect();
        let ids: Vec<_> = alike.iter().map(|finding| finding.id.as_str()).collect();
        match alike[..] {
            [only] => Ok(only.clone()),
            [] => bail!(
                "there is no finding {name}; `shakedown triage{}` lists them",
                self.folder_words
            ),
            _ => bail!(
                "{name} could be any of {}; give more of the id",
                ids.join(", ")
            ),
        }
    }

    /// The flags that name the server, for a command that the user can paste.
    pub fn target_words(&self) -> String {
        match &self.last_run {
            Some(run) if !self.options.names_server() => run.target.clone(),
            None if !self.options.names_server() => "-- YOUR_SERVER".into(),
            _ => self.options.redactor().text(&self.options.words),
        }
    }

    /// Runs `work` with the server at hand.
    pub fn with_server<T>(
        &self,
        work: impl FnOnce(&mut Replayer) -> Result<T, RunError>,
    ) -> anyhow::Result<T> {
        let settings = self.options.resolve()?;

        let mut replayer = Replayer::new(settings.clone(), signals::interrupt()?)?;
        work(&mut replayer).map_err(|error| explained(error, &self.options.target, &settings))
    }
}

/// Nothing for a finding that has no reproducer, as those of parity have not.
pub fn reproducer_of(finding: &ReportedFinding) -> anyhow::Result<Option<Reproducer>> {
    let read = finding.reproducer.as_deref().map(corpus::read).transpose();
    read.context("the finding's reproducer is needed; name its folder with --corpus")
}

fn read_report(path: &Path) -> anyhow::Result<Option<LastRun>> {
    if !path.exists() {
        return Ok(None);
    }
    let report = read_json(path)?;
    let advice = "run `shakedown fuzz` again, or name another folder with --out";
    ensure!(
        report["format"] == FORMAT_VERSION,
        "{} is not a report of format {FORMAT_VERSION}; {advice}",
        path.display()
    );
    let run = serde_json::from_str(&report.to_string());
    run.with_context(|| format!("cannot use {}; {advice}", path.display()))
}
