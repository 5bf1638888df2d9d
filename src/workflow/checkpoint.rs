//! Keeps a campaign's state and reports on disk while it runs, and finds the state again afterwards.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::run;
use crate::campaign::state::{self, About};
use crate::campaign::{Campaign, Earlier, Outcome, Watcher};
use crate::corpus;
use crate::finding::{Finding, Gap};
use crate::options::{Options, or_else};
use crate::qa::{Project, tool_code};
use crate::report::checks::Checks;
use crate::report::live::{Live, spelled};
use crate::report::terminal::{found_line, mention};
use crate::report::{self, Context, Report};
use crate::settings::Settings;
use crate::text::{counted, one_line};

/// Checkpoints start close together, and spread out as the run goes on.
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);
const LONGEST_PERIOD: Duration = Duration::from_secs(10);
/// However slow the disk, checkpoints take at most one part in this many of the time.
const TIME_SHARE: u32 = 20;
/// Held back from the start, and given up to write the last report on a full disk.
const RESERVE_BYTES: usize = 1 << 20;

/// The unfinished run in `out`, if it is of the same command. `about` then continues it.
pub fn resume(out: &Path, about: &mut About, released_key: &str, corpus: &Path) -> Option<Earlier> {
    let path = Some(out.join(state::FILE_NAME)).filter(|path| path.exists())?;
    let (earlier, outcome) = state::read(&path)
        .inspect_err(|error| {
            mention(one_line(&format!(
                "warning: starting afresh, since {error}"
            )))
        })
        .ok()?;
    let (has_begun, findings) = (outcome.stats.cases > 0, outcome.findings.len());
    if earlier.finished {
        return None;
    }
    if earlier.key != about.key && earlier.key != released_key {
        mention(
            "starting afresh: the unfinished run here is of another command, commit or settings file; its reproducers stay in the corpus",
        );
        return None;
    }
    let earlier = about.resume(earlier, outcome, corpus);
    if has_begun || findings > 0 {
        mention(format_args!(
            "resuming after {}, with {}; --fresh starts over",
            spelled(earlier.spent),
            counted(findings, "finding")
        ));
    }
    Some(earlier)
}

pub struct Checkpoints<'a> {
    options: &'a Options,
    settings: &'a Settings,
    project: &'a Project,
    pub about: About,
    pub live: Option<Live>,

    began: Instant,
    due: Instant,
    reserve: Option<File>,
    is_failing: bool,
    has_read_source: bool,
}

impl<'a> Checkpoints<'a> {
    pub fn new(
        options: &'a Options,
        settings: &'a Settings,
        project: &'a Project,
        about: About,
    ) -> Self {
        // Random, so that a file system that compresses has to set the room aside too.
        let mut ballast = vec![0; RESERVE_BYTES];
        fastrand::fill(&mut ballast);
        let reserve = tempfile::tempfile_in(&options.out).ok();
        Self {
            options,
            settings,
            project,
            about,
            live: None,
            began: Instant::now(),
            due: Instant::now(),
            reserve: reserve.inspect(|mut file| _ = file.write_all(&ballast)),
            is_failing: false,
            has_read_source: false,
        }
    }

    fn report(&mut self, outcome: &Outcome, is_running: bool) -> Report {
        let mut findings = outcome.findings.iter();
        let places_in = |sources: &[PathBuf]| {
            let listed = outcome.tools.keys().map(String::as_str).collect();
            let places = tool_code::tool_places(sources, &listed).into_iter();
            places.map(|(tool, place)| (tool, (place.file, place.line)))
        };
        if !self.has_read_source && findings.any(|found| !found.case.tools_called().is_empty()) {
            let options = self.options;
            let sources = options.paths(&options.config.qa.source);
            let sources = or_else(&sources, || self.project.usual_sources(&options.command));
            self.about.tool_places = places_in(&sources).collect();
            self.has_read_source = true;
        }
        let has_time = !is_running && !outcome.gaps.contains(&Gap::DeadlineReached);
        if let Some(coverage) = outcome.coverage.as_ref().filter(|_| has_time) {
            self.about.handlers = tool_code::handler_coverage(&coverage.files);
            (self.about.handlers).retain(|tool, _| outcome.tools.contains_key(tool));
            // An installed server has no source in the project.
            let is_unplaced = |tool: &str| !self.about.tool_places.contains_key(tool);
            let mut unlocated =
                (outcome.findings.iter()).filter(|one| one.violation.location.is_none());
            if unlocated.any(|one| one.case.last_tool().is_some_and(is_unplaced)) {
                for (tool, place) in places_in(&tool_code::files_of(&coverage.files)) {
                    self.about.tool_places.entry(tool).or_insert(place);
                }
            }
        }
        let checks = Checks::of_shards(std::slice::from_ref(&self.about), is_running);
        let candidate = self.about.candidate.clone();
        let context = run::context(self.options, outcome, self.settings, candidate, checks);
        let Context {
            transport,
            redactor,
            ..
        } = &context;
        self.about.transport = transport.to_string();
        (self.about.command, self.about.target) = (
            redactor.text(&context.command),
            redactor.text(&context.target),
        );
        Report::new(outcome, &context)
    }

    /// Reproducers first, then the state, then the reports: on a disk that fills, that is their worth.
    fn write(
        &mut self,
        campaign: &Campaign,
        outcome: &Outcome,
        report: &Report,
        has_report: bool,
    ) -> anyhow::Result<()> {
        let (out, redactor) = (&self.options.out, self.settings.redactor());
        self.about.spent_ms = campaign.spent().as_millis() as u64;
        let saved = campaign.save_the_unsaved();
        state::write(out, &self.about, outcome, &redactor)?;
        if has_report {
            report::write(report, out)?;
        }
        Ok(saved?)
    }

    pub fn checkpoint(&mut self, campaign: &Campaign) {
        let (start, outcome) = (Instant::now(), campaign.outcome());
        let report = self.report(&outcome, true);
        let has_report = outcome.stats.cases > 0 || !outcome.findings.is_empty();
        let mut written = self.write(campaign, &outcome, &report, has_report);
        if written.is_err()
            && outcome.findings.iter().any(|one| !one.is_saved)
            && self.reserve.take().is_some()
        {
            written = self.write(campaign, &outcome, &report, false);
        }
        if let (Err(error), false, Some(live)) = (&written, self.is_failing, &self.live) {
            live.mention(&format!(
                "warning: {error}. The run goes on, and keeps trying"
            ));
        }
        self.is_failing = written.is_err();
        let period = (self.began.elapsed() / 10).clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        self.due = Instant::now() + period.max(start.elapsed() * TIME_SHARE);
    }

    /// Gives up the reserve, for the reproducers that had no room and for the last report.
    pub fn make_room(&mut self, campaign: &Campaign) {
        self.reserve = None;
        // What still fails is reported with the last report.
        let _ = campaign.save_the_unsaved();
    }

    /// The last report, and whether it could be written.
    pub fn finish(
        mut self,
        campaign: &Campaign,
        outcome: &Outcome,
    ) -> (Report, anyhow::Result<()>) {
        let report = self.report(outcome, false);
        let written = self.write(campaign, outcome, &report, true);
        for found in outcome
            .findings
            .iter()
            .filter(|found| !found.reproducer.exists() && !found.is_saved)
        {
            let path = one_line(&found.reproducer.to_string_lossy());
            mention(format_args!(
                "{path} could not be written. This is its content:"
            ));
            mention(corpus::Reproducer::of(found, &self.settings.redactor()).to_text());
        }
        (report, written)
    }
}

impl Watcher for Checkpoints<'_> {
    fn found(&mut self, finding: &Finding) {
        self.live
            .iter()
            .for_each(|live| live.mention(&found_line(finding, &self.settings.redactor())));
        self.due = Instant::now();
    }

    fn tick(&mut self, campaign: &Campaign) {
        self.live.iter_mut().for_each(|live| live.show(campaign));
        if Instant::now() >= self.due {
            self.checkpoint(campaign);
        }
    }
}
